"""Decodes a message and turns its values into SQL. That needs no MySQL, so it runs beside the previous write."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from consumer.sinks.tables import PreparedRow, prepare_row
from core.model.erasure import SHOP, link_columns
from core.model.listings import Listing, decode_message
from core.model.orders import Order
from core.mysql.row_text import RowText
from core.mysql.upsert import literals
from core.tables.rows import Decoder, is_row
from schemas.declaration import EXTRA, IS_ARCHIVED, Lines, Stream
from schemas.editions import ENTERPRISE, Edition


@dataclass(frozen=True)
class PreparedOrder(Order):
    """An order with its rows as SQL values. To save memory, its header and lines keep only what the sinks read."""

    header_values: bytes
    line_values: list[bytes]  # of the stream's first list
    more_line_values: Mapping[str, list[bytes]] = field(default_factory=dict)  # of its other lists, by name
    unread: Sequence[str] = ()  # the lists that the ERP did not send in a readable form
    whole: Callable[[], Order] | None = field(default=None, compare=False, repr=False)  # gives all its fields back

    def encode(self) -> bytes:
        raise TypeError("A prepared order has lost most of its fields.")

    def lines_with(self, *more: object, of: Lines | None = None) -> list[bytes]:
        """Returns the values of each line of a list, by default the first, with these added at the end."""
        ending = b"," + literals(more)
        values = self.more_line_values.get(of.name, self.line_values) if of else self.line_values
        return [line + ending for line in values]


Prepared = PreparedOrder | Listing | PreparedRow


def read(stream: str, value: bytes, rows: Decoder, edition: Edition = ENTERPRISE) -> Prepared:
    if is_row(stream, value):
        return prepare_row(stream, rows.decode(value))
    message = decode_message(stream, value, edition)
    if isinstance(message, Listing):
        return message
    return prepare_order(message, partial(Order.decode, message.stream, value))


def prepare(message: Order | Prepared) -> Prepared:
    return message if isinstance(message, Prepared) else prepare_order(message, lambda: message)


def prepare_order(message: Order, whole: Callable[[], Order] | None = None) -> PreparedOrder:
    stream, header = message.stream, message.unmarked_header()
    of_header, of_lists = _columns_that_sinks_read(stream)
    rows, values = {}, {}
    for one in stream.lines:
        lines = message.lines_of(one)
        rows[one.name] = [{name: line.get(name) for name in of_lists[one.name]} for line in lines]
        values[one.name] = [*map(row_text(one).of, lines)]
    return PreparedOrder(
        stream,
        message.sid,
        message.version.believable(),  # an earlier release published any `modified` as it came
        message.digest,
        header={name: message.header.get(name) for name in of_header},
        lines=rows.pop(stream.line_list, []),
        more_lines=rows,
        header_values=row_text(stream).of(header),
        line_values=values.pop(stream.line_list, []),
        more_line_values=values,
        unread=tuple(message.unread_lists()),
        whole=whole,
    )


@cache
def row_text(part: Stream | Lines) -> RowText:
    return RowText(part.header_columns if isinstance(part, Stream) else part.columns)


@cache
def _columns_that_sinks_read(stream: Stream) -> tuple[set[str], dict[str, set[str]]]:
    """Returns those of the header, and those of each list of lines."""
    header = {stream.key, stream.number, stream.status, stream.time, EXTRA, *stream.references}
    header |= {*stream.key_from, *stream.snapshot, IS_ARCHIVED, SHOP, *link_columns(stream)}
    lists = {
        lines.name: {stream.key, lines.key, *link_columns(lines), *(one.name for one in lines.fields if one.codes)}
        for lines in stream.lines
    }
    return header | {one.name for one in stream.fields if one.codes}, lists

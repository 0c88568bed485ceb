"""The costly part of writing an order, which needs no MySQL, and so is done while MySQL takes the batch before."""

from dataclasses import dataclass
from functools import cache

from consumer.sinks.tables import PreparedRow, prepare_row
from core.model.listings import Listing, decode_message
from core.model.orders import Order
from core.mysql.upsert import literals, order_literals
from core.tables.rows import Decoder
from schemas.declaration import USUAL_LINE_KEY, Stream
from schemas.streams import DECLARATIONS


@dataclass(frozen=True)
class PreparedOrder(Order):
    """Its rows as SQL values. `header` and `lines` keep only what the writer decides by, to save memory."""

    header_values: bytes
    line_values: list[bytes]
    may_lack_lines: bool = False

    def encode(self) -> bytes:
        raise TypeError("A prepared order has lost most of its fields.")

    def lines_with(self, *more: object) -> list[bytes]:
        ending = b"," + literals(more)
        return [line + ending for line in self.line_values]


Prepared = PreparedOrder | Listing | PreparedRow


def read(stream: str, value: bytes, rows: Decoder) -> Prepared:
    return prepare(decode_message(stream, value)) if stream in DECLARATIONS else prepare_row(stream, rows.decode(value))


def prepare(message: Order | Prepared) -> Prepared:
    if isinstance(message, Prepared):
        return message
    stream, header, lines = message.stream, message.header, message.lines
    of_header, of_line = _deciding_columns(stream)
    return PreparedOrder(
        stream,
        message.sid,
        message.version.believable(),  # an earlier release published any `modified` as it came
        message.digest,
        header={name: header.get(name) for name in of_header},
        lines=[{name: line.get(name) for name in of_line} for line in lines],
        header_values=order_literals(map(header.get, stream.header_columns)),
        line_values=[order_literals(map(line.get, stream.line_columns)) for line in lines],
        may_lack_lines=message.lines_in_doubt(),
    )


@cache
def _deciding_columns(stream: Stream) -> tuple[set[str], set[str]]:
    header, line = (
        {f["name"] for f in fields if "codes" in f} for fields in (stream.header_fields, stream.line_fields)
    )
    return header | {stream.key, stream.number, stream.status, "modified", *stream.references}, line | {USUAL_LINE_KEY}

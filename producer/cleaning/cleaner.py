"""Turns a record from the ERP into an `Order` or a `Listing`. This is the only place where values are cleaned."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import Any

from core.model.erasure import erased_record, linked_tags, own_tags
from core.model.listings import Listing
from core.model.orders import MARK_KEY, MOST_BYTES, MOST_LINES, Order, Row, Version
from core.settings.privacy import PrivacySettings
from core.state.forgotten import Forgotten
from core.times import Window
from producer.cleaning.privacy import Privacy
from producer.cleaning.values import Unfit, converted, is_text, latest_time_in, lines_in, list_lacking_lines, value_in
from schemas.declaration import EXTRA, Directory, Lines, Stream

_DEEPEST_EXTRA = 100  # MySQL's JSON takes no more
_MOST_COUNTED_NAMES = 1000
_NO_FIT = (KeyError, TypeError, Unfit)  # no such column, a list or object, or a value that would be altered
_TOO_LARGE = f"it is past the limit of {MOST_BYTES >> 20} MiB for an order"


class Unusable(Exception):
    """The record cannot become a message. The text says why, and quotes no value."""


class Cleaner:
    def __init__(
        self, stream: Stream, sid: str, privacy: PrivacySettings, forgotten: Callable[[int], Forgotten] | None = None
    ) -> None:
        """`forgotten` takes the time at which a record was fetched, and gives the list as it was then or later."""
        nobody = Forgotten()
        self._forgotten = forgotten or (lambda _: nobody)
        self.hide = Privacy(privacy, stream).hide
        self.extra_counts: Counter[str] = Counter()
        self._stream = stream
        self._sid = sid
        self._bytes_left = 0
        self._header = _Columns(stream.header_columns)
        self._lines = {lines.name: _Columns(lines.columns) for lines in stream.lines}

    def peek(self, record: Any, name: str) -> Any:
        """Returns one cleaned header field, or None, of a record that may be anything."""
        if self._stream.time_from and name == self._stream.time:
            return latest_time_in(record, self._stream)
        return value_in(record, name, self._stream.header_columns)

    def id_of(self, record: Any) -> int | None:
        if self._stream.key_from:
            also = [self.peek(record, name) or 0 for name in self._stream.key_also_from]
            return _hashed([*(self.peek(record, name) for name in self._stream.key_from), *also])
        # The ERP writes 0 for "no id", and `true` is not order 1.
        order_id: int | None = self.peek(record, self._stream.key)
        return order_id if order_id and record[self._stream.key] is not True else None

    def lacks_lines(self, record: Any) -> bool:
        """Says whether the record itself shows that some of its lines are missing."""
        return list_lacking_lines(record, self._stream) is not None

    def clean(self, record: Any, fetched_at: int, *, asked: Window | None = None) -> Order:
        """Makes an order of a record, or raises `Unusable`. `asked` is the window that the record came in."""
        stream = self._stream
        if not (order_id := self.id_of(record)):
            raise Unusable(f"it has no usable {' and '.join(stream.key_from) or stream.key}")
        if not (modified := self.peek(record, stream.time)):
            raise Unusable(f"it has no usable {' or '.join(stream.time_from) or stream.time}")
        record = self.hide(record)
        self._bytes_left = MOST_BYTES
        header, extra = self._header.split(record)
        _set_key(header, extra, record, stream.key, order_id)
        _set_key(header, extra, record, stream.time, modified)
        _rename_away(extra, MARK_KEY)
        received = {lines: self._take_lines(record, extra, lines) for lines in stream.lines}
        if (count := sum(map(len, received.values()))) > MOST_LINES:
            raise Unusable(f"its {count:,} lines are past the limit of {MOST_LINES:,}")
        self._attach_json(header, extra, self._header, "")
        lists = {lines.name: self._clean_lines(order_id, lines, rows) for lines, rows in received.items()}
        version = Version(modified, fetched_at).believable(asked)
        order = Order.digested(stream, self._sid, version, header, lists.pop(stream.line_list, []), lists)
        return self._forgotten(fetched_at).applied_to(order)

    def forget(self, record: Any, fetched_at: int) -> Any:
        """Returns a record that cannot be cleaned, without its buyer's details if that buyer is forgotten."""
        if not isinstance(record, dict):
            return record
        stream = self._stream
        lists = {lines: lines_in(record, stream, lines)[0] for lines in stream.lines}
        tags = own_tags(stream, record) | linked_tags(stream, record, lists)
        return record if self._forgotten(fetched_at).tags.isdisjoint(tags) else erased_record(stream, record)

    def _take_lines(self, record: Row, extra: Row, lines: Lines) -> list[Row]:
        """Returns a list's readable lines. The list stays in `extra` as it came, unless they are surely all."""
        received = extra.pop(lines.name, None)
        readable, are_all = lines_in(record, self._stream, lines)
        if are_all is None or (received and not are_all):
            extra[lines.name] = received
        return readable

    def _clean_lines(self, order_id: int, lines: Lines, received: list[Row]) -> list[Row]:
        columns, path = self._lines[lines.name], f"{lines.name}."
        cleaned: dict[int, Row] = {}
        for position, record in enumerate(received, start=1):
            line, extra = columns.split(record)
            line_id = _line_id(lines, line)
            if line_id is None or line_id in cleaned:
                if lines.partial:  # its place may be another line's next time, and it would replace that one
                    raise Unusable(f"a line of its {lines.name} has no key of its own")
                line_id = -position  # negative, so that it meets no real id
            _set_key(line, extra, record, lines.key, line_id)
            _set_key(line, extra, record, self._stream.key, order_id)
            self._attach_json(line, extra, columns, path)
            cleaned[line_id] = line
        return [cleaned[line_id] for line_id in sorted(cleaned)]

    def _attach_json(self, row: Row, extra: Row, columns: "_Columns", path: str) -> None:
        """Moves the nested values that have a column into it, and puts all the rest into the column `extra`."""
        # Refused before any copy is made: those of a huge order would take many times its size.
        self._bytes_left -= columns.text_length(row)
        self._bytes_left -= _least_json_bytes(extra) if extra else 0
        if self._bytes_left < 0:
            raise Unusable(_TOO_LARGE)
        for name in columns.nested:
            if (value := extra.pop(name, None)) not in (None, ""):
                row[name] = _as_json(value)
        if extra:
            if len(self.extra_counts) < _MOST_COUNTED_NAMES:
                self.extra_counts.update(path + name[:64] for name in islice(extra, _MOST_COUNTED_NAMES))
            row[EXTRA] = _as_json(extra)


class ListingCleaner:
    """Lets only the schema's fields through, with no `extra` and no dead letter: a row can hold credentials."""

    def __init__(self, directory: Directory, sid: str) -> None:
        self._directory = directory
        self._sid = sid
        self._columns = _Columns(directory.header_columns)
        self._unfit: set[str] = set()

    def clean(self, record: Any, fetched_at: int, disabled: int) -> Listing | None:
        """Returns None for a record with no usable code, to which no order can refer."""
        row, left_out = self._columns.split(record if isinstance(record, dict) else {})
        row = {name: value for name, value in row.items() if value is not None}
        self._unfit |= left_out.keys() & self._columns.converted.keys()
        if self._directory.key not in row:
            self._unfit.add(self._directory.key)
            return None
        return Listing(self._directory, self._sid, fetched_at, {"is_disabled": disabled} | row)

    def take_unfit(self) -> list[str]:
        names, self._unfit = sorted(self._unfit), set()
        return names


def to_message(order: Order) -> bytes:
    if len(message := order.encode()) > MOST_BYTES:
        raise Unusable(_TOO_LARGE)
    return message


class _Columns:
    def __init__(self, columns: dict[str, str]) -> None:
        self.converted = {name: converted(sql_type) for name, sql_type in columns.items() if sql_type != "json"}
        self.nested = [name for name, sql_type in columns.items() if sql_type == "json" and name != EXTRA]
        self._blank: Row = dict.fromkeys([*self.converted, *self.nested])
        self._texts = [name for name, sql_type in columns.items() if is_text(sql_type)]

    def split(self, record: Row) -> tuple[Row, Row]:
        """Splits a record into the values of its columns, and what fits no column."""
        row, extra, converted = self._blank.copy(), {}, self.converted
        for name, value in record.items():
            try:
                row[name] = converted[name][value]
            except _NO_FIT:
                extra[name] = value
        return row, extra

    def text_length(self, row: Row) -> int:
        return sum(map(len, filter(None, map(row.get, self._texts))))


def _line_id(lines: Lines, line: Row) -> int | None:
    own: int | None = _hashed([line[name] for name in lines.key_from]) if lines.key_from else line[lines.key]
    if own and own > 0:
        return own
    stand_in = lines.fallback_key and _hashed([line[name] for name in lines.fallback_key])
    return -stand_in if stand_in else None


def _hashed(key: list[Any]) -> int | None:
    """Turns a key of several fields into one positive bigint. It must never change: stored rows depend on it."""
    if None in key:
        return None
    digest = hashlib.blake2b(json.dumps(key).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1 or 1


def _set_key(row: Row, extra: Row, record: Row, name: str, value: int | str) -> None:
    """Sets a column that wdtsync may fill itself. If the ERP sent something else there, that is kept in `extra`."""
    if row[name] not in (None, value):
        extra[name] = record[name]
    row[name] = value


def _rename_away(extra: Row, reserved: str) -> None:
    """Puts `erp.` before a field's name if wdtsync reserves that name, so that the ERP cannot pass for us."""
    name = reserved
    while name in extra:
        name = f"erp.{name}"
    if name != reserved:
        extra[name] = extra.pop(reserved)


def _as_json(value: Any) -> str:
    return json.dumps(_storable(value), ensure_ascii=False, sort_keys=True)


def _least_json_bytes(value: Any, depth: int = 1) -> int:
    if depth > _DEEPEST_EXTRA:
        raise Unusable(f"it is past the limit of {_DEEPEST_EXTRA} levels of nesting for an order")
    if isinstance(value, dict):
        return sum(len(name) + 6 + _least_json_bytes(item, depth + 1) for name, item in value.items())
    if isinstance(value, list):
        return sum(2 + _least_json_bytes(item, depth + 1) for item in value)
    return len(value) if isinstance(value, str) else 1


def _storable(value: Any) -> Any:
    """Spells out as text what MySQL's JSON would refuse or round."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()  # half of an emoji
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    if isinstance(value, dict):
        return {_storable(name): _storable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return value

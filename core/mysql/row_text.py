"""Writes a document's row as SQL values, and has MySQL write a stored row in the same way, so that the two compare."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pymysql.converters import escape_string

from core.mysql.upsert import order_literals

_COMMA, _QUOTE = b"\1", b"\2"  # stand-ins until the text is escaped
_STAND_INS = _COMMA + _QUOTE
_AS_SQL = bytes.maketrans(_STAND_INS, b",'")
_ESCAPES = [(one.encode(), escape_string(one).encode()) for one in "\\\0\x1a'\n\r\""]  # the backslash must be first
_LEFT_BY_MYSQL = _ESCAPES[-3:]
_values_in = re.compile(rb"'[^'\\]*+(?:\\.[^'\\]*+)*+'|[^,]+").findall


class RowText:
    def __init__(self, columns: Mapping[str, str]) -> None:
        """Takes each column's SQL type, by its name."""
        self._names = [*columns]
        is_integer = [kind in ("int", "bigint") for kind in columns.values()]
        self._form = b"".join(_COMMA + (b"%r" if one else _QUOTE + b"%s" + _QUOTE) for one in is_integer).decode()
        self._stand_ins = len(columns) + 2 * is_integer.count(False)
        spelled = (
            f"IFNULL(`{n}`, 'NULL')" if one else f"QUOTE(`{n}`)" for n, one in zip(columns, is_integer, strict=True)
        )
        self.of_stored_row = f"CAST(CONCAT_WS(',', {', '.join(spelled)}) AS BINARY)"

    def of(self, row: Mapping[str, Any]) -> bytes:
        """Gives what `order_literals` does in half the time, by escaping the whole row at once."""
        values = tuple(map(row.get, self._names))
        text = (self._form % values).encode()
        if len(text) - len(text.translate(None, _STAND_INS)) != self._stand_ins or _QUOTE + b"None" + _QUOTE in text:
            return order_literals(values)
        for plain, escaped in _ESCAPES:
            text = text.replace(plain, escaped)
        text = text.replace(_QUOTE + _QUOTE, b"NULL").replace(_COMMA + b"None", b",NULL")
        return text[1:].translate(_AS_SQL)


def as_we_escape(stored: bytes | None) -> bytes:
    """Takes a result of `of_stored_row`, which is NULL for a row above `max_allowed_packet`."""
    text = stored or b""
    for plain, escaped in _LEFT_BY_MYSQL:
        text = text.replace(plain, escaped)
    return text


def columns_of(rows: Iterable[bytes], width: int) -> Iterator[list[bytes]]:
    """Splits rows of `width` SQL values each, and yields the values of one column after another."""
    values: list[bytes] = []
    for row in rows:
        parts = row.split(b",")
        values += parts if len(parts) == width else _values_in(row)  # some text has a comma
    return (values[place::width] for place in range(width))

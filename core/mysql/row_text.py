"""Writes a document's row as SQL values, and has MySQL write a stored row in the same way, so that the two compare."""

from collections.abc import Mapping
from typing import Any

from pymysql.converters import escape_string

from core.mysql.upsert import order_literals

_COMMA, _QUOTE = b"\1", b"\2"  # stand-ins until the text is escaped
_ESCAPES = [(one.encode(), escape_string(one).encode()) for one in "\\\0\x1a'\n\r\""]  # the backslash must be first
_LEFT_BY_MYSQL = _ESCAPES[-3:]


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
        if text.count(_COMMA) + text.count(_QUOTE) != self._stand_ins or _QUOTE + b"None" + _QUOTE in text:
            return order_literals(values)
        for plain, escaped in _ESCAPES:
            text = text.replace(plain, escaped)
        text = text.replace(_QUOTE + _QUOTE, b"NULL").replace(_COMMA + b"None", b",NULL")
        return text[1:].replace(_COMMA, b",").replace(_QUOTE, b"'")


def as_we_escape(stored: bytes | None) -> bytes:
    """Takes a result of `of_stored_row`, which is NULL for a row above `max_allowed_packet`."""
    text = stored or b""
    for plain, escaped in _LEFT_BY_MYSQL:
        text = text.replace(plain, escaped)
    return text

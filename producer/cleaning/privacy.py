"""Hashes or drops personal data in a record as received, so that no later step ever has the clear value."""

import hmac
import json
from collections.abc import Container
from typing import Any

from core.model.private_fields import EXTRA
from core.settings.sections import PrivacySettings
from schemas.declaration import Stream

_HASH_CHARACTERS = 32
_STARS = frozenset("*＊")


class Privacy:
    def __init__(self, settings: PrivacySettings, stream: Stream) -> None:
        self._modes = settings.hidden_fields()
        self._key = settings.key.get_secret_value().encode() if settings.key else b""
        self._stream = stream
        self._header, self._line = (set(columns) - {EXTRA} for columns in (stream.header_columns, stream.line_columns))

    def hide(self, record: Any) -> Any:
        """Takes any shape, since a dead letter may have any."""
        if not self._modes:
            return record
        line_list = self._stream.line_list
        if not (isinstance(record, dict) and record.get(line_list)):
            return self._row(record, self._header)
        header = self._row({name: value for name, value in record.items() if name != line_list}, self._header)
        return header | {line_list: self._lines(record[line_list])}

    def _lines(self, lines: Any) -> Any:
        if isinstance(lines, list):
            return [self._row(line, self._line) for line in lines]
        if isinstance(lines, dict) and all(key.isdecimal() for key in lines):
            return {key: self._row(line, self._line) for key, line in lines.items()}
        return self._row(lines, self._line)

    def _row(self, row: Any, columns: Container[str]) -> Any:
        modes, extra = self._modes, self._modes.get(EXTRA)
        if not isinstance(row, dict):
            return self._value(row, extra)
        hidden = {}
        for name, value in row.items():
            plain = name in columns and not isinstance(value, dict | list)
            mode = modes.get(name) or (None if plain else extra)
            hidden[name] = self._value(value, mode) if mode else value
        return hidden

    def _value(self, value: Any, mode: str | None) -> Any:
        if not mode or value in (None, "", [], {}):
            return value
        text = (value if isinstance(value, str) else json.dumps(value, sort_keys=True)).strip()
        # Many buyers share what is left of a starred value, and its hash would make them look like one.
        if mode == "drop" or not text or not _STARS.isdisjoint(text):
            return None
        return hmac.digest(self._key, text.encode(errors="surrogatepass"), "sha256").hex()[:_HASH_CHARACTERS]

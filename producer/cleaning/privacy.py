"""Hashes or drops personal data in a record as received, so that no later step ever has the clear value."""

import hmac
import json
import re
from collections.abc import Mapping
from typing import Any

from core.model.orders import Row
from core.settings.privacy import PrivacySettings
from schemas.declaration import EXTRA, Stream

_HASH_CHARACTERS = 32
_STARS = frozenset("*＊")
_NO_NAME = {"enterprise": ("",), "flagship": ("", "无")}


class Privacy:
    def __init__(self, settings: PrivacySettings, stream: Stream) -> None:
        self._modes = settings.hidden_fields(stream)
        self._key = settings.key.get_secret_value().encode() if settings.key else b""
        self._no_name = _NO_NAME[stream.edition]
        self._header = {field.name: field.type for field in stream.fields}
        self._lists = {lines.name: {field.name: field.type for field in lines.fields} for lines in stream.lines}

    def hide(self, record: Any) -> Any:
        """Returns the record with its personal data hidden. It takes any shape, since a dead letter may have any."""
        if not self._modes:
            return record
        lists = [name for name in self._lists if record.get(name)] if isinstance(record, dict) else []
        if not lists:
            return self._row(record, self._header)
        header = self._row({name: value for name, value in record.items() if name not in lists}, self._header)
        return header | {name: self._lines(record[name], self._lists[name]) for name in lists}

    def _lines(self, lines: Any, columns: Mapping[str, str]) -> Any:
        if isinstance(lines, list):
            return [self._row(line, columns) for line in lines]
        if isinstance(lines, dict) and all(key.isdecimal() for key in lines):
            return {key: self._row(line, columns) for key, line in lines.items()}
        return self._row(lines, columns)

    def _row(self, row: Any, columns: Mapping[str, str]) -> Any:
        modes, extra = self._modes, self._modes.get(EXTRA)
        if not isinstance(row, dict):
            return self._value(row, extra)
        hidden = {}
        for name, value in row.items():
            has_column = name in columns and (columns[name] == "json" or not isinstance(value, dict | list))
            mode = modes.get(name) or (None if has_column else extra)
            hidden[name] = self._value(value, mode) if mode else value
        return hidden

    def _value(self, value: Any, mode: str | None) -> Any:
        if not mode or value in (None, "", [], {}):
            return value
        text = (value if isinstance(value, str) else json.dumps(value, sort_keys=True)).strip()
        # Many buyers share what is left of a starred value, and its hash would make them look like one.
        if mode == "drop" or text in self._no_name or not _STARS.isdisjoint(text):
            return None
        return hmac.digest(self._key, text.encode(errors="surrogatepass"), "sha256").hex()[:_HASH_CHARACTERS]


class StoredPrivacy(Privacy):
    """Hides what is still clear in stored rows that are published again, as they are in a mark."""

    def hide_row(self, row: Row) -> Row:
        """Takes a header or a line, with its JSON parsed."""
        columns = {name: kind for one in (*self._lists.values(), self._header) for name, kind in one.items()}
        hidden = {name: self._value(value, self._modes.get(name)) for name, value in row.items() if name != EXTRA}
        return hidden | {EXTRA: self._row(row[EXTRA], columns)} if EXTRA in row else hidden

    def _value(self, value: Any, mode: str | None) -> Any:
        is_hash = isinstance(value, str) and re.fullmatch(f"[0-9a-f]{{{_HASH_CHARACTERS}}}", value)
        return value if mode == "hash" and is_hash else super()._value(value, mode)

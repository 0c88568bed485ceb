"""Declares the privacy settings, and works out from them what happens to each field of a stream."""

import difflib
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, SecretStr, ValidationInfo, field_validator

from core.model.private_fields import hideable_fields, private_fields, streams_of_all_editions
from core.settings.types import AnyCase, Codes, Section
from schemas.declaration import Stream
from schemas.editions import ENTERPRISE, Edition

_SHORTEST_KEY = 16
_ALL_PRIVATE = "*"


class PrivacySettings(Section):
    """The `[privacy]` section. Its lists hold FIELD for every stream, STREAM.FIELD, or STREAM.* for private fields."""

    # Ignoring a mistyped name would store what the user believes to be hidden.
    model_config = ConfigDict(extra="forbid")

    mode: Annotated[Literal["keep", "hash", "drop"], AnyCase] = "keep"
    keep: Codes = []
    hash: Codes = []
    drop: Codes = []
    key: SecretStr | None = Field(None, validate_default=True)

    @field_validator("keep", "hash", "drop")
    @classmethod
    def _are_fields(cls, typed: list[str], info: ValidationInfo) -> list[str]:
        names = [name.lower() for name in typed]
        for name in names:
            if name not in (known := _entries(with_stream="." in name)):
                nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
                raise ValueError(f"{name!r} is no text field that can be hidden; the nearest is {nearest}")
            if other := next((mode for mode in ("keep", "hash") if name in info.data.get(mode, ())), None):
                raise ValueError(f"{name} is in WDTSYNC_PRIVACY_{other.upper()} too")
        return names

    @field_validator("key")
    @classmethod
    def _hashing_needs_it(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key is None and (info.data.get("mode") == "hash" or info.data.get("hash")):
            raise ValueError("not set, and hashing needs it; `openssl rand -hex 32` makes one")
        if key is not None and len(key.get_secret_value()) < _SHORTEST_KEY:
            raise ValueError(f"under {_SHORTEST_KEY} characters, so it can be guessed; use `openssl rand -hex 32`")
        return key

    def hidden_fields(self, stream: Stream | None = None, *, edition: Edition = ENTERPRISE) -> dict[str, str]:
        """Maps each field that is hidden to `hash` or `drop`. With no stream, a field that any hashes has `hash`."""
        if stream is None:
            of_all = [pair for one in edition.streams.values() for pair in self.hidden_fields(one).items()]
            return dict(sorted(of_all, key=lambda pair: pair[1] == "hash"))
        entries = {name: mode for mode in ("keep", "hash", "drop") for name in getattr(self, mode)}
        start = f"{stream.name}."
        own = {name.removeprefix(start): mode for name, mode in entries.items() if name.startswith(start)}
        # A name that is plain text in one stream may be the number of another, which must stay readable.
        columns = {*stream.header_columns, *(name for lines in stream.lines for name in lines.columns)}
        shared = {
            name: mode
            for name, mode in entries.items()
            if "." not in name and name not in columns - hideable_fields(stream)
        }
        modes = dict.fromkeys(private_fields(stream), own.pop(_ALL_PRIVATE, self.mode)) | shared | own
        return {name: mode for name, mode in modes.items() if mode != "keep"}


def _entries(*, with_stream: bool) -> list[str]:
    if not with_stream:
        return sorted(hideable_fields())
    return [
        f"{one.name}.{field}"
        for one in streams_of_all_editions()
        for field in [_ALL_PRIVATE, *sorted(hideable_fields(one))]
    ]

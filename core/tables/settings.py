"""Defines the settings of one copied table, `[tables.NAME]`."""

import re
from typing import Annotated

from pydantic import Field, SecretStr

from core.errors import SettingsError
from core.settings.types import Codes, Section
from schemas.streams import ALWAYS_INSTALLED

Names = Annotated[Codes, Field(min_length=1)]


class TableSettings(Section):
    source: SecretStr | None = None  # only commands that read the source need it
    table: str | None = None
    key: Names | None = None
    columns: Names | None = None
    updated: str | None = None
    target: str | None = Field(None, max_length=64)
    text: Codes = []
    interval: float | None = Field(None, gt=0, le=10**9)
    overlap: float = Field(900, ge=0, le=10**8)


def check_stream_name(name: str) -> str:
    if name in (*ALWAYS_INSTALLED, "dead-letters", "dead_letters"):
        raise SettingsError(f"[tables.{name}] takes the name of a stream of wdtsync's own. Choose another.")
    if not re.fullmatch(r"[a-z0-9_-]{1,64}", name):
        raise SettingsError(
            f"[tables.{name}] names a Kafka topic, so it may have up to 64 of a-z, 0-9, _ and -. "
            "Its `table` and `target` may be any name."
        )
    return name

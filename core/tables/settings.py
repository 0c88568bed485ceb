"""Defines the settings of one copied table, `[tables.NAME]`."""

import json
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from core.errors import SettingsError
from core.settings.types import Codes, Section
from schemas.streams import ALWAYS_INSTALLED


def _bare_sql(text: str) -> str:
    """Takes off what people copy along with a condition or a query: the word WHERE, and the closing semicolon."""
    if not (bare := re.sub(r"(?i)^where\b\s*|[;；\s]+$", "", text)):
        raise ValueError("it holds no SQL")
    return bare


def _split_pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [pair.split("=") for pair in re.split("[,，]", value) if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("write it as old=new, with commas between several")
    return dict(pairs)


Names = Annotated[Codes, Field(min_length=1)]
Sql = Annotated[str, AfterValidator(_bare_sql)]
NewNames = Annotated[dict[str, Annotated[str, Field(min_length=1, max_length=64)]], BeforeValidator(_split_pairs)]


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
    where: Sql | None = None
    query: Sql | None = None
    rename: NewNames = {}
    reconcile: float | None = Field(None, gt=0, le=10**9)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.table and self.query:
            raise ValueError("`query` takes the place of `table`, so give only one of them")
        return self


def check_stream_name(name: str) -> str:
    if name in (*ALWAYS_INSTALLED, "dead-letters", "dead_letters"):
        raise SettingsError(f"[tables.{name}] takes the name of a stream of wdtsync's own. Choose another.")
    if not re.fullmatch(r"[a-z0-9_-]{1,64}", name):
        raise SettingsError(
            f"[tables.{name}] names a Kafka topic, so it may have up to 64 of a-z, 0-9, _ and -. "
            "Its `table` and `target` may be any name."
        )
    return name

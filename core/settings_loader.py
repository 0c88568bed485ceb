"""Reads settings from `wdtsync.toml`, `.env` and the environment, the last winning."""

import difflib
import io
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import structlog
from dotenv.parser import parse_stream
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from core.errors import SettingsError
from core.settings import CommonSettings, ConsumerSettings, ErpSettings, PollerSettings
from core.tables.settings import TableSettings, check_stream_name

PREFIX = "WDTSYNC_"

S = TypeVar("S", bound=CommonSettings)
log = structlog.get_logger()


def variable(*path: object) -> str:
    return PREFIX + "_".join(map(str, path)).upper()


def known_variables(tables: Iterable[str] = ()) -> list[str]:
    sections = ConsumerSettings.model_fields | PollerSettings.model_fields
    return [
        variable(name, key)
        for name, section in sections.items()
        if isinstance(section.annotation, type) and issubclass(section.annotation, BaseModel)
        for key in section.annotation.model_fields
    ] + [variable("tables", stream, key) for stream in tables for key in TableSettings.model_fields]


def tables_in(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each stream's keys. A stream's name may hold underscores, and so no key does."""
    start, tables = variable("tables", ""), defaultdict[str, dict[str, Any]](dict)
    for name in (name for name in values if name.startswith(start)):
        stream, _, key = name.removeprefix(start).lower().rpartition("_")
        tables[stream][key] = values[name]
    # Ignoring a mistyped `updated` or `columns` would copy what the user did not ask for.
    streams = [stream for stream, keys in tables.items() if keys.keys() & TableSettings.model_fields.keys()]
    known = known_variables(streams or ["name"])
    for name in (name for name in values if name.startswith(start) and name not in known):
        raise SettingsError(f"{name} is unknown; the nearest is {_nearest(name, known)}.")
    for stream in [stream for stream in tables if "-" in stream]:
        tables[stream] |= tables.pop(stream.replace("-", "_"), {})  # as a variable must spell it
    return {check_stream_name(stream): keys for stream, keys in sorted(tables.items())}


def has_only_tables(values: Mapping[str, Any]) -> bool:
    """Someone who gives any of the ERP's credentials wants orders too, and is told which are missing."""
    required = [variable("erp", key) for key, field in ErpSettings.model_fields.items() if field.is_required()]
    return bool(tables_in(values)) and not values.keys() & required


def load_settings(model: type[S]) -> S:
    values = read_values()
    for name, nearest in unknown_names(values).items():
        log.warning("Ignoring an unknown setting", setting=name, nearest=nearest)
    return validate(model, values)


def read_values() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for source in (_read("wdtsync.toml", _parse_toml), _read(".env", _parse_dotenv), os.environ):
        # Compose passes an unset variable on as an empty one.
        values |= {
            name.upper(): value
            for name, value in source.items()
            if name.upper().startswith(PREFIX) and str(value).strip()
        }
    return values


def validate(model: type[S], values: Mapping[str, Any]) -> S:
    """Checks only the sections in `model`, so that a consumer needs no ERP credentials."""
    sections: dict[str, dict[str, Any]] = {name: {} for name in model.model_fields}
    for name, value in values.items():
        section, _, key = name.removeprefix(PREFIX).lower().partition("_")
        sections.setdefault(section, {})[key] = value
    try:
        return model.model_validate(sections | {"tables": tables_in(values)})
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors())
        raise SettingsError(f"{problems}. Settings come from wdtsync.toml, .env and the environment.") from None


def _describe(problem: ErrorDetails) -> str:
    """Leaves the value out: it may be a secret."""
    name = variable(*problem["loc"][: 3 if problem["loc"][0] == "tables" else 2])
    if problem["type"] == "missing":
        return f"{name} is not set"
    if problem["type"] == "extra_forbidden":
        return f"{name} is unknown; the nearest is {unknown_names({name: None})[name]}"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"


def unknown_names(values: Mapping[str, Any]) -> dict[str, str]:
    """Each with the nearest known one."""
    known, checked_elsewhere = known_variables(), (variable("kafka", ""), variable("tables", ""))
    return {
        name: _nearest(name, known) for name in values if name not in known and not name.startswith(checked_elsewhere)
    }


def _nearest(name: str, known: list[str]) -> str:
    return difflib.get_close_matches(name, known, n=1, cutoff=0)[0]


def _read(filename: str, parse: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    path = Path(filename)
    try:
        return parse(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except UnicodeDecodeError:
        raise SettingsError(f"{filename} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {filename}: {error}") from None


def _parse_toml(text: str) -> dict[str, Any]:
    def leaves(table: Mapping[str, Any], *path: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from leaves(value, *path, key)
            else:
                yield variable(*path, key.replace(".", "_")), value

    return dict(leaves(tomllib.loads(text)))


def _parse_dotenv(text: str) -> dict[str, Any]:
    values = {}
    for line in parse_stream(io.StringIO(text)):
        ours = line.key and line.key.upper().startswith(PREFIX)
        if line.error or (ours and (line.value is None or not re.fullmatch(r"[\w.]+", str(line.key)))):
            blank_lines = line.original.string.removesuffix(line.original.string.lstrip()).count("\n")
            raise ValueError(f"line {line.original.line + blank_lines} is not KEY=VALUE")
        if line.key:
            values[line.key] = line.value
    return values

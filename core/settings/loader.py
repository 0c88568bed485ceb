"""Checks the values that were read against what a command needs, and names what is wrong."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any, TypeVar

import structlog
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from core.errors import SettingsError
from core.settings.accounts import account_values
from core.settings.sections import (
    MODELS,
    ErpSettings,
    WithEdition,
    WithStreams,
)
from core.settings.sources import (
    ACCOUNTS,
    PREFIX,
    SecretFile,
    as_typed,
    in_words,
    misnamed_files,
    own_variable,
    toml_key,
    variable,
    why_unset,
)
from core.tables.settings import TableSettings, check_stream_name
from schemas.declaration import Stream
from schemas.editions import Edition
from schemas.streams import DECLARATIONS, STREAMS

S = TypeVar("S", bound=BaseModel)
log = structlog.get_logger()


def known_variables(tables: Iterable[str] = ()) -> list[str]:
    of_tables = [name for stream in tables for name in _variables_of_table(stream)]
    return [*dict.fromkeys(name for model in MODELS for name in _variables_of(model)), *of_tables]


def _variables_of_table(stream: str) -> list[str]:
    return [variable("tables", stream, key) for key in TableSettings.model_fields]


def _variables_of(model: type[BaseModel]) -> list[str]:
    return [
        variable(name, key)
        for name, section in model.model_fields.items()
        if isinstance(section.annotation, type) and issubclass(section.annotation, BaseModel)
        for key in section.annotation.model_fields
    ]


def tables_in(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the settings of each copied table. A table's name may hold underscores, and so no key does."""
    start, tables = variable("tables", ""), defaultdict[str, dict[str, Any]](dict)
    for name in (name for name in values if name.startswith(start)):
        stream, _, key = name.removeprefix(start).lower().rpartition("_")
        value = values[name]
        tables[stream][key] = value.get_secret_value() if isinstance(value, SecretFile) and key != "source" else value
    # Ignoring a mistyped `updated` or `columns` would copy what the user did not ask for.
    streams = [stream for stream, keys in tables.items() if keys.keys() & TableSettings.model_fields.keys()]
    known = known_variables(streams or ["name"])
    for name in (name for name in values if name.startswith(start)):
        # A variable cannot tell `primary_key` of the stream `goods` from `key` of `goods_primary`, but TOML can.
        typed = toml_key(name) or ("",)
        _, *path = typed[2:] if typed[0].lower() == ACCOUNTS else typed
        if len(path) > 2 and path[0].lower() in streams:
            raise SettingsError(f"{describe_unknown(name, [])}.")
        if len(path) > 1 and name not in (own := _variables_of_table("_".join(path[:-1]))):
            raise SettingsError(f"{describe_unknown(name, own)}.")
        if name not in known:
            raise SettingsError(f"{describe_unknown(name, known)}.")
    for stream in [stream for stream in tables if "-" in stream]:
        tables[stream] |= tables.pop(stream.replace("-", "_"), {})  # as a variable must spell it
    copied = {check_stream_name(stream): keys for stream, keys in sorted(tables.items())}
    if both := [one.name for one in turned_on(values) if one.name in copied] if copied.keys() & STREAMS else []:
        raise SettingsError(
            f"[tables.{both[0]}] has the name of a stream that is turned on. Give the copied table another name, "
            f"or set {variable(both[0], 'enabled')}=false."
        )
    return copied


def has_only_tables(values: Mapping[str, Any]) -> bool:
    """Says whether only copied tables are set up. Someone who gives any of the ERP's credentials wants orders too."""
    required = [variable("erp", key) for key, field in ErpSettings.model_fields.items() if field.is_required()]
    return bool(tables_in(values)) and not values.keys() & required


def turned_on(values: Mapping[str, Any]) -> list[Stream]:
    """Returns the streams that are turned on. It checks no other setting, so any command can ask."""
    edition = {name: value for name, value in values.items() if name == variable("erp", "edition")}
    return validate(WithStreams, _switches(values) | edition).enabled_streams()


def edition_in(values: Mapping[str, Any]) -> Edition:
    return validate(WithEdition, values).edition


def enabled_streams(values: Mapping[str, Any]) -> list[Stream]:
    """Returns the streams that are turned on, and fails if there are none."""
    if not (enabled := turned_on(values)):
        raise SettingsError(
            f"Every stream is turned off ({', '.join(_switches(values))}). Turn one on, or name it with --stream."
        )
    return enabled


def _switches(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for stream in STREAMS if (name := variable(stream, "enabled")) in values}


def load_settings(model: type[S]) -> S:
    values = account_values()
    for name, nearest in unknown_names(values).items():
        hint = {"nearest": spelled_like(name, nearest)} if nearest else {}
        log.warning("Ignoring an unknown setting", setting=as_typed(name), **hint)
    return validate(model, values)


def validate(model: type[S], values: Mapping[str, Any]) -> S:
    """Checks only the sections in `model`, so that a consumer needs no ERP credentials."""
    sections: dict[str, dict[str, Any]] = {name: {} for name in model.model_fields}
    needed = _variables_of(model)
    for name, value in values.items():
        section, key = _section_and_key(name)
        if isinstance(value, SecretFile) and (name in needed or section == "kafka" in model.model_fields):
            value = value.get_secret_value()
        sections.setdefault(section, {})[key] = value
    try:
        return model.model_validate(sections | {"tables": tables_in(values)})
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors())
        renaming = "".join(f" {name} is not read: take the .txt off its name." for name in misnamed_files())
        sources = "Settings come from wdtsync.toml, .env and the environment."
        raise SettingsError(f"{problems}. {sources}{renaming}") from None


def _section_and_key(name: str) -> tuple[str, str]:
    """Splits a variable's name. A stream's name may hold underscores, and may start with another section's."""
    words = name.removeprefix(PREFIX).lower()
    streams = [stream for stream in DECLARATIONS if words.startswith(f"{stream}_")]
    section = max(streams, key=len, default=words.partition("_")[0])
    return section, words[len(section) + 1 :]


def _describe(problem: ErrorDetails) -> str:
    """Puts a problem into words. The value is left out, since it may be a secret."""
    if not problem["loc"]:
        return problem["msg"].removeprefix("Value error, ")
    name = variable(*problem["loc"][: 3 if problem["loc"][0] == "tables" else 2])
    if problem["type"] == "missing":
        return f"{own_variable(name)} is not set{why_unset(name, known_variables())}"
    if problem["type"] == "extra_forbidden":
        return describe_unknown(name, known_variables())
    return f"{as_typed(name)}: {problem['msg'].removeprefix('Value error, ')}"


def unknown_names(values: Mapping[str, Any]) -> dict[str, str]:
    """Maps each unknown setting to the nearest known one, or to empty text if none is near."""
    known, checked_elsewhere = known_variables(), (variable("kafka", ""), variable("tables", ""))
    return {
        name: nearest_name(name, known)
        for name in values
        if name not in known and not name.startswith(checked_elsewhere)
    }


def describe_unknown(name: str, known: list[str]) -> str:
    hint = f"; the nearest is {spelled_like(name, nearest)}" if (nearest := nearest_name(name, known)) else ""
    return f"{as_typed(name)} is unknown{hint}"


def nearest_name(name: str, known: list[str]) -> str:
    """Returns the known name that is most like this one, or empty text if none is near."""
    likeness, nearest = max(((_likeness(name, other), other) for other in known), default=(0, ""))
    return nearest if likeness else ""


def _likeness(name: str, other: str) -> float:
    """Rates two names from 0 to 1. Shared first words would make any two look alike, so they are left out."""
    ours, theirs = name.split("_"), other.split("_")
    shared = sum(takewhile(bool, map(str.__eq__, ours[:-1], theirs[:-1])))
    ratio = difflib.SequenceMatcher(None, "_".join(ours[shared:]), "_".join(theirs[shared:])).ratio()
    in_one_section = shared > 1
    return ratio if ratio >= (0.65 if in_one_section else 0.8) else 0


def spelled_like(name: str, known: str) -> str:
    """Writes the setting `known` as it would be typed in the source that gave `name`."""
    if not (path := toml_key(name)):
        return known
    if len(path) > 1 and known.startswith(table := variable(*path[:-1], "")):
        return in_words([known.removeprefix(table).lower()])
    return in_words(_section_and_key(known))

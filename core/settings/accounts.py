"""Works out each account's settings: its own under `[accounts.NAME]`, over those that it shares with the top level."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from core.current_account import DEFAULT, current
from core.errors import SettingsError
from core.settings.sections import MODELS, AlertSettings, KafkaSettings, MysqlSettings
from core.settings.sources import ACCOUNTS, PREFIX, SecretFile, as_typed, read_values, toml_keys, variable
from schemas.streams import DECLARATIONS, STREAMS

Values = Mapping[str, Any]

_SECTIONS = {name for model in MODELS for name in model.model_fields}
_OF_AN_ACCOUNT = re.compile(rf"{variable(ACCOUNTS)}_(.+?)_((?:{'|'.join(_SECTIONS).upper()})_.+)")
_NAME = re.compile(r"[a-z0-9][a-z0-9_]*")
_RESERVED = re.compile(rf"{DEFAULT}|(.*_)?(all|v|sync)")  # names of our tables and views start with these
_LONGEST_PREFIX = 24
_EDITION = variable("erp", "edition")
_SUITS_ANY_EDITION = {variable("erp", key) for key in ("calls_per_minute", "timeout", "retry_wait", "max_reply_mb")}
# With another account's filter, for example, orders would be left out without any error.
_NEVER_SHARED = (
    *(variable("erp", "sid"), variable("tables", ""), variable("old", "")),
    *(variable(name, key) for name in DECLARATIONS for key in ("endpoint", "archive_endpoint", "gateway")),
    *(variable(name, "first_load_from") for name in STREAMS),
    *(variable(name, key) for name, stream in STREAMS.items() for key in stream.filters),
)
# A login is not sent to another server than the one that it was given for.
_LOGINS = {
    variable("mysql", "url"): [variable("mysql", "password")],
    variable("kafka", "bootstrap_servers"): [variable("kafka", key) for key in ("sasl_", "ssl_key", "ssl_certificate")],
}
_OF_THE_PROCESS = tuple(variable(section, "") for section in ("console", "metrics", "log", "download"))


def named_accounts(values: Values) -> dict[str, dict[str, Any]]:
    """Returns the own settings of each named account, under the names that they would have at the top level."""
    accounts: dict[str, dict[str, Any]] = {}
    for typed in (name for name in values if name.startswith(variable(ACCOUNTS))):
        if not (match := _OF_AN_ACCOUNT.fullmatch(typed)):
            raise SettingsError(f"{as_typed(typed)} is unknown. An account's settings go under [accounts.NAME.erp].")
        name = match[1].lower()
        _check_name(name, typed)
        if (key := PREFIX + match[2]).startswith(_OF_THE_PROCESS):
            raise SettingsError(f"{as_typed(typed)} cannot differ by account. Set it at the top level.")
        accounts.setdefault(name, {})[key] = values[typed]
    return accounts


def account_values(name: str | None = None, values: Values | None = None) -> dict[str, Any]:
    """Returns all settings of one account, by default the current one."""
    name, values = name or current(), read_values() if values is None else values
    top = {key: value for key, value in values.items() if not key.startswith(variable(ACCOUNTS))}
    if name == DEFAULT:
        return top
    own = named_accounts(values)[name]
    shared = {key: value for key, value in top.items() if _is_shared(key, top, own)}
    return shared | _own_names(name, top, own) | own


def _is_shared(key: str, top: Values, own: Values) -> bool:
    edition = _text(top.get(_EDITION, "enterprise")).lower()
    if key.startswith(variable("erp", "")) and _text(own.get(_EDITION, edition)).lower() != edition:
        return key in _SUITS_ANY_EDITION
    logins = (login for server, names in _LOGINS.items() if server in own for login in names)
    return not key.replace(".", "_").startswith((*_NEVER_SHARED, *logins))


def _own_names(name: str, top: Values, own: Values) -> dict[str, str]:
    """Returns the defaults that keep the account's tables, topics, group and alerts apart from the others'."""

    def at_the_top(model: type[MysqlSettings | KafkaSettings | AlertSettings], section: str, key: str) -> str:
        return _text(top.get(variable(section, key), model.model_fields[key].default))

    prefix, of_tables = (
        f"{at_the_top(MysqlSettings, 'mysql', 'table_prefix')}{name}_",
        variable("mysql", "table_prefix"),
    )
    if len(prefix) > _LONGEST_PREFIX and of_tables not in own:
        raise SettingsError(
            f"The tables of the account {name} would start with {prefix}, which is over {_LONGEST_PREFIX} characters. "
            f"Shorten the name, or set `table_prefix` under [accounts.{name}.mysql]."
        )
    state = Path(at_the_top(AlertSettings, "alert", "state"))
    return {
        of_tables: prefix,
        **{
            variable("kafka", key): f"{at_the_top(KafkaSettings, 'kafka', key)}.{name}"
            for key in ("topic_prefix", "group")
        },
        variable("alert", "name"): f"{at_the_top(AlertSettings, 'alert', 'name')} {name}".strip()[-40:],
        variable("alert", "state"): str(state.with_name(f"{state.stem}.{name}{state.suffix}")),
    }


def _check_name(name: str, typed: str) -> None:
    # A name that holds a section's name is cut there, and the account would be missed.
    before_erp = re.fullmatch(rf"{variable(ACCOUNTS)}_((?:(?!_TABLES_).)+?)_ERP_.+", typed)
    meant = path[1] if len(path := toml_keys().get(typed, ())) > 2 else before_erp[1] if before_erp else name
    meant = meant.lower()
    if not _NAME.fullmatch(meant):
        raise SettingsError(f"The account {meant!r} needs a name of a-z, 0-9 and _, as its tables are named after it.")
    if meant != name or _RESERVED.fullmatch(name):
        raise SettingsError(f"An account cannot be named {meant}: wdtsync uses a word of that name. Choose another.")


def _text(value: object) -> str:
    return (value.get_secret_value() if isinstance(value, SecretFile) else str(value)).strip()

"""Reads `wdtsync.toml`, `.env` and the environment as people save them. The last wins."""

import difflib
import io
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import structlog
from dotenv.parser import parse_stream
from pydantic import SecretStr

from core.current_account import DEFAULT, current
from core.errors import SettingsError
from core.settings import own_broker

PREFIX = "WDTSYNC_"
ACCOUNTS = "accounts"
BROKERS = f"{PREFIX}KAFKA_BOOTSTRAP_SERVERS"
_FROM_FILE = "_FILE"
_LIBRDKAFKAS_OWN = re.compile(r"WDTSYNC_KAFKA_SASL.OAUTHBEARER.ASSERTION.*FILE")
_PATHS = ("_SSL_CA", "_LOCATION", "_ALERT_STATE")
_TOML, _DOTENV = "wdtsync.toml", ".env"
_CURLY_QUOTED = re.compile(r"[“”‘’].*[“”‘’]")
_CHINESE_PUNCTUATION = re.compile("[＝：“”‘’，【】＃\u3000]")

log = structlog.get_logger()


class SecretFile(SecretStr):
    """A secret that is read from its file only when it is used, so that other commands run without the file."""

    def __init__(self, setting: str, path: str) -> None:
        super().__init__(path)
        self._setting, self._path = setting, Path(path.strip())

    def get_secret_value(self) -> str:
        # The path stays out of messages: the secret itself may have been put in its place.
        text = _text_of(self._path, f"the file that {self._setting} names").rstrip("\n")
        if not text.strip():
            raise SettingsError(f"The file that {self._setting} names is empty.")
        return text


def variable(*path: object) -> str:
    return PREFIX + "_".join(map(str, path)).upper()


def own_variable(name: str) -> str:
    """Returns the name under which the current account sets a setting for itself."""
    return name if current() == DEFAULT else variable(ACCOUNTS, current(), name.removeprefix(PREFIX))


def read_values() -> dict[str, Any]:
    """Returns the settings of all accounts, by variable."""
    values = given_values()
    if BROKERS not in values and (address := own_broker.address()):
        values[BROKERS] = address
    return values


def given_values() -> dict[str, Any]:
    """Returns only the settings that the user has given."""
    values: dict[str, Any] = {}
    for where, source in _sources().items():
        # Compose passes an unset variable on as an empty one.
        given = {n.upper(): value for n, value in source.items() if n.upper().startswith(PREFIX) and str(value).strip()}
        for name, value in given.items():
            if isinstance(value, str) and _CURLY_QUOTED.fullmatch(value.strip()):
                typed = _in_toml(toml_keys()[name]) if where == _TOML else f"{name} in {where}"
                raise SettingsError(f"{typed} is in curly quotes, which would be part of it. Use ' or \".")
            setting = name if _LIBRDKAFKAS_OWN.fullmatch(name) else name.removesuffix(_FROM_FILE)
            if setting != name and setting in given:
                raise SettingsError(f"{where} has both {setting} and {name}. Keep one.")
            if setting != name and setting.endswith(_PATHS):
                raise SettingsError(f"{name} is unknown; {setting} itself names a file.")
            values[setting] = value if setting == name else SecretFile(name, str(value))
    return values


def toml_keys() -> dict[str, tuple[str, ...]]:
    """Maps each setting in `wdtsync.toml` to its tables and key, as they were typed."""
    return _read(_TOML, lambda text: {_name_of(path): path for path, _ in _leaves(_load_toml(text))})


def toml_key(name: str) -> tuple[str, ...]:
    """Returns a setting's tables and key in `wdtsync.toml`, or nothing if its value comes from elsewhere."""
    where, typed = _origin(name)
    return toml_keys()[typed] if where == _TOML else ()


def _origin(name: str) -> tuple[str, str]:
    """Returns the source that gave the current account this setting, and the name that it has there."""
    sources = _sources()
    for wanted in (own_variable(name), name):
        for where, source in reversed(sources.items()):
            for typed, value in source.items():
                if typed.upper() in (wanted, wanted + _FROM_FILE) and str(value).strip():
                    return where, typed if where == _TOML else wanted
    return "", name


def as_typed(name: str) -> str:
    """Names a setting for a message, in the words of the source that gave it."""
    return _in_toml(path) if (path := toml_key(name)) else _origin(name)[1]


def in_words(path: Sequence[str]) -> str:
    *tables, key = path
    return f"`{key}` under [{'.'.join(tables)}]" if tables else f"`{key}`"


def _in_toml(path: Sequence[str]) -> str:
    return f"{in_words(path)} in {_TOML}"


def why_unset(name: str, known: list[str]) -> str:
    """Returns a likely cause, as text to follow "is not set"."""
    others = [typed for source in _sources().values() for typed in source if typed.upper() not in known]
    for typed in others:
        meant = difflib.get_close_matches(typed.upper(), known, n=1, cutoff=0.85)
        if name in (*meant, PREFIX + typed.upper()):
            return f" (is {as_typed(typed)} meant?)"
    return ""


def misnamed_files() -> list[str]:
    """Finds settings files that end in `.txt`. Notepad adds that, and Explorer hides it."""
    return [f"{name}.txt" for name in (_TOML, _DOTENV) if Path(f"{name}.txt").is_file() and not Path(name).is_file()]


def _sources() -> dict[str, Mapping[str, Any]]:
    return {_TOML: _read(_TOML, _parse_toml), _DOTENV: _read(_DOTENV, _parse_dotenv), "the environment": os.environ}


def _read(filename: str, parse: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    path = Path(filename)
    try:
        return parse(_text_of(path, filename)) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {filename}: {error}") from None


def _text_of(path: Path, name: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"Cannot read {name}: it is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {name}: {error.strerror}.") from None


def _parse_toml(text: str) -> dict[str, Any]:
    return {_name_of(path): value for path, value in _leaves(_load_toml(text))}


def _name_of(path: Sequence[str]) -> str:
    return variable(*path[:-1], path[-1].replace(".", "_"))


def _leaves(table: Mapping[str, Any], *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        is_one_setting = key.lower() == "rename" and [name.lower() for name in path[-2:-1]] == ["tables"]
        if isinstance(value, dict) and not is_one_setting:
            yield from _leaves(value, *path, key)
        else:
            yield (*path, key), value


def _load_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1][: int(place[2])] if place else ""
        raise ValueError(f"{error}{_punctuation_hint(line) or _toml_hint(line)}") from None


def _toml_hint(line: str) -> str:
    if "\\" in line:
        return ". Put text that holds a backslash in single quotes."
    return ". Text needs quotes around it." if re.search(r"=\s*[^\s\"'\[]", line) else ""


def _parse_dotenv(text: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for line in parse_stream(io.StringIO(text)):
        typed = line.original.string
        number = line.original.line + typed.removesuffix(typed.lstrip()).count("\n")
        ours = line.key and line.key.upper().startswith(PREFIX)
        if line.error or (ours and (line.value is None or not re.fullmatch(r"[\w.]+", str(line.key)))):
            raise ValueError(f"line {number} is not KEY=VALUE{_punctuation_hint(typed.partition('=')[0])}")
        if line.key:
            if ours and values.get(line.key) not in (None, "", line.value):
                _warn_once(line.key, number)
            values[line.key] = line.value
    return values


@cache
def _warn_once(name: str, line: int) -> None:
    log.warning("A setting is in .env twice, and the later line wins", setting=name, line=line)


def _punctuation_hint(line: str) -> str:
    if "\xa0" in line:
        return ". It has a no-break space, as text from a web page may; type a space in its place."
    found = _CHINESE_PUNCTUATION.search(line)
    return f". It has the full-width {found[0]!r}; type that with the input method in English." if found else ""

"""Parses and checks the kinds of value that settings have, such as URLs, lists of codes and cron expressions."""

import json
import re
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from core.times import BEIJING, parse_time

_MYSQL_URL = re.compile(
    r"mysql(?:\+pymysql)?://(?P<user>[^:]+)(?::(?P<password>.*))?@"
    r"(?P<host>\[[0-9a-fA-F:]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(?P<port>\d+))?/(?P<database>[^/?@]+)(?:\?charset=\w+)?"
)


class MysqlAddress(BaseModel, frozen=True):
    user: str
    password: SecretStr
    host: str
    port: int
    database: str

    def __str__(self) -> str:
        return f"{self.host}:{self.port}/{self.database}"


def _parse_mysql_url(url: Any) -> MysqlAddress:
    # A URL parser would end the password at its first `#`, `/` or `?`.
    match = _MYSQL_URL.fullmatch(str(url).strip())
    if not match or not 0 < int(match["port"] or 3306) <= 65535:
        raise ValueError("write it as mysql://user:password@host:port/database, with no ?options")
    return MysqlAddress(
        user=unquote(match["user"]),
        password=SecretStr(unquote(match["password"] or "")),
        host=match["host"].strip("[]"),
        port=int(match["port"] or 3306),
        database=unquote(match["database"]),
    )


def _split_codes(value: Any) -> Any:
    """Splits a list of codes. It is strict, because the ERP answers a mistyped code with no orders and no error."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = json.loads(value)
    elif isinstance(value, str | int):
        value = [code.strip() for code in re.split("[,，、;；]", str(value))]
        if any(re.search(r"[\s'\"“”‘’]", code) for code in value):
            raise ValueError('write it as A,B, or as ["A 1", "B"] if a code holds a space or a quote')
    if isinstance(value, list):
        return list(dict.fromkeys(code for item in value if (code := str(item).strip())))
    return value


def _check_cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(BEIJING)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"not a cron expression such as '*/13 * * * *' ({error})") from None
    return expression


def _check_servers(servers: str) -> str:
    for server in servers.split(","):
        match = re.fullmatch(r"\s*(?:\w+://)?(?:\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d+))?\s*", server)
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("write it as host:port, with commas between several")
    return servers


def _check_hook(url: SecretStr) -> SecretStr:
    if not re.fullmatch(r"https?://[!-~]+", url.get_secret_value()) or not urlsplit(url.get_secret_value()).hostname:
        raise ValueError("give the whole webhook address, from https:// on")
    return url


def _host_names(names: list[str]) -> list[str]:
    """Takes each name out of whatever was copied from a browser's address bar."""
    found = [urlsplit(name if "//" in name else f"//{name}").hostname or "" for name in names]
    if not all(re.fullmatch(r"[\w.:-]+", name) for name in found):
        raise ValueError("write whole host names, such as books.example.com, with commas between several")
    return [name.encode("idna").decode() for name in found]


def _as_typed(password: Any) -> SecretStr:
    """Keeps any spaces around a password, which other settings lose."""
    return SecretStr(str(password))


def _join(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Codes = Annotated[list[str], BeforeValidator(_split_codes)]
HostNames = Annotated[Codes, AfterValidator(_host_names)]
KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=200)]
Endpoint = Annotated[str, Field(pattern=r"^[A-Za-z0-9._]+$")]
AnyCase = BeforeValidator(_lower)
GatewayName = Literal["qimen", "direct"]
Gateway = Annotated[GatewayName, AnyCase]
Cron = Annotated[str, AfterValidator(_check_cron)]
Time = Annotated[int, BeforeValidator(lambda typed: parse_time(str(typed)))]
Servers = Annotated[str, BeforeValidator(_join), AfterValidator(_check_servers)]
MysqlUrl = Annotated[MysqlAddress, BeforeValidator(_parse_mysql_url)]
HookUrl = Annotated[SecretStr, AfterValidator(_check_hook)]
Password = Annotated[SecretStr, BeforeValidator(_as_typed)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)

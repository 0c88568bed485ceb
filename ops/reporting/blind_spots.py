"""Finds the orders that the gateway or a filter hides from us, so that no report claims to have checked them."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from core.errors import Failure, SettingsError
from core.mysql.database import Database
from core.settings.accounts import account_values
from core.settings.loader import validate
from core.settings.sections import BaseSettings, EditionSettings, PollerSettings, WithStreams
from core.settings.sources import variable
from core.settings.types import Gateway
from core.status.stored_state import Shop, read_shops
from ops.reporting.terminal import say
from schemas.declaration import Stream

_ONLY_ON_QIMEN = (1, 2, 125)  # Taobao and Tmall, Taobao distribution, and the ERP's own distribution platform
_PINDUODUO = 39
_OMISSION = "leaves out Taobao and Tmall orders, and those of distribution platforms"
_NO_LIST = "The list of shops is not available, so the shops that this affects cannot be named."


class BlindSpot(NamedTuple):
    stream: str
    cause: Literal["gateway", "unknown_gateway", "pinduoduo", "other_platforms", "filter", "archive"]
    text: str
    shops: list[Shop] | None = None  # None if they cannot be named


class _Gateway(EditionSettings):
    gateway: Gateway | None = None


class Reach(BaseSettings, WithStreams):
    """The settings that decide what is read, for the commands that need no ERP credentials."""

    erp: _Gateway


def reach_if_set() -> Reach | None:
    """Returns those settings, or None if they are wrong. It is the poller's job to refuse them."""
    try:
        return validate(Reach, account_values())
    except SettingsError:
        return None


def shops_in(database: Database) -> list[Shop]:
    """Returns the shops in MySQL, or an empty list if MySQL cannot be asked."""
    try:
        with database.transaction() as sql:
            return read_shops(database, sql)
    except Failure:
        return []


def find(
    settings: PollerSettings | Reach | None, shops: Sequence[Shop], streams: Sequence[Stream], *, archive: bool = True
) -> list[BlindSpot]:
    """Returns the blind spots of these streams. If `shops` is empty, each says that its shops cannot be named."""
    found: list[BlindSpot] = []
    of_account = settings.erp.gateway if settings else None
    for stream in streams:
        gateway = settings.of_stream(stream.name).gateway_for(stream, of_account) if settings and of_account else None
        if stream.omits_platforms:
            found += _of_gateway(stream, gateway, shops)
        if settings:
            found += _of_filters(settings, stream, shops)
        if stream.archive_endpoints and not archive:
            found.append(BlindSpot(stream.name, "archive", "With --no-archive, archived orders are not read."))
        elif (
            stream.archive_endpoints
            and settings
            and gateway
            and not settings.of_stream(stream.name).archive_on(stream, gateway)
        ):
            found.append(BlindSpot(stream.name, "archive", f"The {gateway} gateway has no archive of {stream.name}."))
    return found


def show(spots: Sequence[BlindSpot]) -> None:
    for spot in spots:
        say(f"Not seen: {spot.text}", "yellow")


def show_agreement(compared: str, spots: Sequence[BlindSpot]) -> None:
    """Prints the last line of a report that found no difference."""
    if spots:
        say(f"What could be seen agrees: {compared}. What is listed above as not seen was not checked.", "bold yellow")
    else:
        say(f"No differences in {compared}.", "bold green")


def as_json(spots: Sequence[BlindSpot]) -> list[dict[str, Any]]:
    return [spot._asdict() | {"shops": [*map(Shop._asdict, spot.shops)] if spot.shops else None} for spot in spots]


def _of_gateway(stream: Stream, gateway: str | None, shops: Sequence[Shop]) -> Iterator[BlindSpot]:
    # A shop of unknown platform may be one of them.
    hidden = [shop for shop in shops if shop.platform_id in (*_ONLY_ON_QIMEN, None)] if shops else None
    if gateway == "direct" and hidden != []:
        yield BlindSpot(stream.name, "gateway", f"The direct gateway {_OMISSION}. {_named(hidden)}", hidden)
    elif gateway is None and hidden != []:
        risk = f"If the poller uses the direct gateway, it {_OMISSION}."
        text = f"WDTSYNC_ERP_GATEWAY is not set for this command. {risk} {_named(hidden)}"
        yield BlindSpot(stream.name, "unknown_gateway", text, hidden)
    if doubtful := [shop for shop in shops if shop.platform_id == _PINDUODUO]:
        text = f"Either gateway may leave out Pinduoduo orders. {_named(doubtful)}"
        yield BlindSpot(stream.name, "pinduoduo", text, doubtful)
    # One order of any such shop shows that Flagship's Qimen has them.
    others = [shop for shop in shops if shop.platform_id not in (*_ONLY_ON_QIMEN, _PINDUODUO, None)]
    if (stream.edition, gateway) == ("flagship", "qimen") and others and not any(one.has_orders for one in others):
        text = f"No order of a shop outside Taobao has come through Qimen, which may leave them out. {_named(others)}"
        yield BlindSpot(stream.name, "other_platforms", text, others)


def _of_filters(settings: PollerSettings | Reach, stream: Stream, shops: Sequence[Shop]) -> Iterator[BlindSpot]:
    lists = settings.of_stream(stream.name).filters(stream)
    if not lists:
        return
    matches = " or ".join(f"{variable(stream.name, name)} ({', '.join(codes)})" for name, codes in lists.items())
    text = f"A filter leaves out the {stream.name} that do not match {matches}."
    if "shop_no" not in lists:
        yield BlindSpot(stream.name, "filter", text)
    elif (others := [shop for shop in shops if shop.shop_no not in lists["shop_no"]] if shops else None) != []:
        yield BlindSpot(stream.name, "filter", f"{text} {_named(others)}", others)


def _named(shops: Sequence[Shop] | None) -> str:
    if shops is None:
        return _NO_LIST
    names = (" ".join(filter(None, [s.shop_no, s.shop_name, "(disabled)" if s.is_disabled else ""])) for s in shops)
    return f"This affects {', '.join(names)}."

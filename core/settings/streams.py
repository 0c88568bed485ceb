"""Makes a section of settings for each declared stream: `[trades]`, or `WDTSYNC_TRADES_...`."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic import BaseModel, Field, create_model

from core.settings.types import Codes, Cron, Endpoint, Gateway, GatewayName, Section, Time
from core.times import to_second
from schemas.declaration import Declaration, Stream
from schemas.editions import EDITIONS
from schemas.streams import DECLARATIONS

_BEFORE_ANY_ACCOUNT = to_second("2010-01-01")


class SourceSettings(Section):
    endpoint: Endpoint | None = None
    page_size: int | None = Field(None, ge=2, le=100)
    enabled: bool = True
    gateway: Gateway | None = None

    def gateway_for(self, source: Declaration, of_account: GatewayName) -> GatewayName:
        """Returns the gateway to read it through. Where both can be used, Qimen is only for what needs it."""
        needs_qimen = isinstance(source, Stream) and source.omits_platforms
        return self.gateway or (of_account if needs_qimen or not EDITIONS[source.edition].mixes_gateways else "direct")


class DirectorySettings(SourceSettings):
    interval: float = Field(3600, ge=1, le=10**9)


class StreamSettings(SourceSettings):
    """The settings of every stream of orders. A declaration may add filters, `archive_endpoint` and `min_status`."""

    cron: Cron | None = None
    interval: float | None = Field(None, gt=0, le=10**9)

    def archive_on(self, stream: Stream, gateway: GatewayName) -> str | None:
        """Returns the endpoint of the stream's archive, or None if it has none. `gateway` is the account's."""
        return getattr(self, "archive_endpoint", None) or stream.archive_endpoints.get(
            self.gateway_for(stream, gateway)
        )

    def codes_per_call(self, stream: Stream, name: str) -> int:
        """Returns how many codes of a filter one call to the current endpoint may ask for."""
        return int(getattr(self, "filter_codes_per_call", 1)) if name in stream.plural_filters else 1

    def first_load_since(self) -> int:
        return int(getattr(self, "first_load_from", _BEFORE_ANY_ACCOUNT))

    def filters(self, stream: Stream) -> dict[str, list[str]]:
        """Returns the codes of each filter that is set."""
        return {name: codes for name in stream.filters if (codes := getattr(self, name))}


@cache
def section_of(declaration: Declaration) -> type[SourceSettings]:
    fields: dict[str, Any] = {"enabled": (bool, declaration.enabled)}
    if isinstance(stream := declaration, Stream):
        fields["interval"] = (float | None, Field(stream.interval, gt=0, le=10**9))
        fields |= {name: (Codes, []) for name in stream.filters}
        if most := min((count for _, count in stream.plural_filters.values()), default=0):
            fields["filter_codes_per_call"] = (int, Field(most, ge=1, le=most))
        if stream.archive_endpoints:
            fields["archive_endpoint"] = (Endpoint | None, None)
        if stream.first_load:
            fields["first_load_from"] = (Time, _BEFORE_ANY_ACCOUNT)
        if stream.min_status is not None:
            fields["min_status"] = (int, Field(stream.min_status, ge=0))
        return create_model(f"{stream.record}Settings", __base__=StreamSettings, __module__=__name__, **fields)
    return (
        DirectorySettings if stream.enabled else create_model("DirectorySettings", __base__=DirectorySettings, **fields)
    )


def with_sections(declarations: Iterable[Declaration]) -> Any:
    """Returns a base class that gives a command's settings the sections of these streams."""
    fields: dict[str, Any] = {
        one.name: (section_of(one), Field(default_factory=section_of(one))) for one in declarations
    }
    return create_model("WithSections", __base__=BaseModel, **fields)


# Each section's class can be imported by its name, such as `TradeSettings`.
globals().update(
    {section_of(one).__name__: section_of(one) for one in DECLARATIONS.values() if isinstance(one, Stream)}
)

"""Defines what the client needs of an edition and of its gateways, and the part of Qimen that both editions share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from core.settings.sections import ErpSettings
from core.times import to_text
from producer.erp.refusals import Refusal
from producer.erp.signing import sign_qimen
from schemas.declaration import Declaration

Body = dict[str, Any]


@dataclass(frozen=True)
class Request:
    url: str
    query: dict[str, str]
    form: dict[str, str]
    json: str | None = None  # is sent as it is, in place of the form


class Gateway(Protocol):
    tolerated_skew: int

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        """Takes `page_no` from 0 and `page_size` among the parameters, and puts them where this gateway wants them."""

    def unwrap(self, body: Body) -> Body | Refusal | None:
        """Returns the result if the body says "success", the refusal if it has an error, and else None."""


class Adapter(Protocol):
    """All that differs between editions on the way to the ERP and back, for one account."""

    gateways: Mapping[str, Gateway]
    addresses: Mapping[str, str]  # of each gateway, in words
    secrets: list[str]  # that no message may quote

    def parameters(self, source: Declaration, asked: dict[str, str]) -> dict[str, str]:
        """Returns a question's parameters as the ERP names and wants them."""

    def records(self, source: Declaration, received: list[Any], *, archive: bool) -> list[Any]:
        """Returns a reply's records in the form that their declaration describes."""


def address(settings: ErpSettings, setting: str = "url") -> str:
    url = getattr(settings, setting)
    return f"The ERP at {url.host}:{url.port} (WDTSYNC_ERP_{setting.upper()})"


def through_qimen(settings: ErpSettings, method: str, form: dict[str, str], now: float) -> Request:
    """Adds Taobao's system parameters and signature to a form."""
    query = {
        "method": method,
        "app_key": settings.app_key,
        "target_app_key": settings.target_app_key or "",
        "timestamp": to_text(now),
        "format": "json",
        "v": "2.0",
        "sign_method": settings.sign_method,
    }
    query["sign"] = sign_qimen(query | form, settings.app_secret.get_secret_value())
    return Request(str(settings.url), query, form)


def out_of_qimen(body: Body, kind: type[Refusal] = Refusal) -> Body | Refusal | None:
    """Returns the ERP's own reply, or the refusal if Qimen reports a failure, and else None."""
    inner = body.get("error_response") or body.get("response")
    if not isinstance(inner, dict):
        return None
    if "error_response" in body or inner.get("flag") == "failure":
        texts = [text_in(inner, key) for key in ("message", "msg", "sub_message", "sub_msg")]
        return kind(": ".join(filter(None, texts)), text_in(inner, "sub_code"), text_in(inner, "code"))
    return inner


def text_in(body: Body, key: str) -> str:
    return "" if body.get(key) is None else str(body[key])[:500]

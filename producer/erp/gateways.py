"""Builds the request for each of the two gateways, direct and Qimen, and unwraps its reply."""

from dataclasses import dataclass
from typing import Any, Protocol

from core.settings.sections import ErpSettings
from core.times import to_text
from producer.erp.refusals import Refusal
from producer.erp.signing import sign_direct, sign_qimen

Body = dict[str, Any]


@dataclass(frozen=True)
class Request:
    url: str
    query: dict[str, str]
    form: dict[str, str]


class Gateway(Protocol):
    tolerated_skew: int

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request: ...

    def unwrap(self, body: Body) -> Body | Refusal | None:
        """Returns the result if the body says "success", the refusal if it has an error, and else None."""


class Direct:
    tolerated_skew = 300

    def __init__(self, settings: ErpSettings) -> None:
        self._settings = settings

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        settings = self._settings
        form = parameters | {"sid": settings.sid, "appkey": settings.app_key, "timestamp": str(int(now))}
        form["sign"] = sign_direct(form, settings.app_secret.get_secret_value())
        return Request(f"{str(settings.url).rstrip('/')}/{endpoint}", {}, form)

    def unwrap(self, body: Body) -> Body | Refusal | None:
        return _unwrap_erp(body, "code")


class Qimen:
    tolerated_skew = 600

    def __init__(self, settings: ErpSettings) -> None:
        self._settings = settings

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        settings = self._settings
        form = parameters | {"sid": settings.sid}
        query = {
            "method": endpoint,
            "app_key": settings.app_key,
            "target_app_key": settings.target_app_key or "",
            "timestamp": to_text(now),
            "format": "json",
            "v": "2.0",
            "sign_method": settings.sign_method,
        }
        query["sign"] = sign_qimen(query | form, settings.app_secret.get_secret_value())
        return Request(str(settings.url), query, form)

    def unwrap(self, body: Body) -> Body | Refusal | None:
        inner = body.get("error_response") or body.get("response")
        if not isinstance(inner, dict):
            return None
        if "error_response" in body or inner.get("flag") == "failure":
            texts = [_text(inner, key) for key in ("message", "msg", "sub_message", "sub_msg")]
            return Refusal(": ".join(filter(None, texts)), _text(inner, "sub_code"), _text(inner, "code"))
        return _unwrap_erp(inner, "errorcode")


def _unwrap_erp(body: Body, code_key: str) -> Body | Refusal | None:
    code = _text(body, code_key)
    if code == "0":
        return body
    return Refusal(_text(body, "message"), code) if code else None


def _text(body: Body, key: str) -> str:
    return "" if body.get(key) is None else str(body[key])[:500]

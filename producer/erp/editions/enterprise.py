"""Speaks to the Enterprise edition (企业版), through the one gateway that the account uses."""

from collections.abc import Mapping
from typing import Any

from core.settings.sections import ErpSettings
from producer.erp.gateways import Body, Gateway, Request, address, out_of_qimen, text_in, through_qimen
from producer.erp.refusals import Refusal
from producer.erp.signing import sign_direct
from schemas.declaration import Declaration


class Enterprise:
    def __init__(self, settings: ErpSettings) -> None:
        gateway = Qimen(settings) if settings.gateway == "qimen" else Direct(settings)
        self.gateways: Mapping[str, Gateway] = {settings.gateway: gateway}
        self.addresses: Mapping[str, str] = {settings.gateway: address(settings)}
        self.secrets = [settings.app_secret.get_secret_value()]

    def parameters(self, source: Declaration, asked: dict[str, str]) -> dict[str, str]:
        return asked

    def records(self, source: Declaration, received: list[Any], *, archive: bool) -> list[Any]:
        return received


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
        return _unwrap(body, "code")


class Qimen:
    tolerated_skew = 600

    def __init__(self, settings: ErpSettings) -> None:
        self._settings = settings

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        return through_qimen(self._settings, endpoint, parameters | {"sid": self._settings.sid}, now)

    def unwrap(self, body: Body) -> Body | Refusal | None:
        inner = out_of_qimen(body)
        return _unwrap(inner, "errorcode") if isinstance(inner, dict) else inner


def _unwrap(body: Body, code_key: str) -> Body | Refusal | None:
    code = text_in(body, code_key)
    if code == "0":
        return body
    return Refusal(text_in(body, "message"), code) if code else None

"""Speaks to the Flagship edition (旗舰版), through its direct gateway and through Qimen."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from core.settings.sections import ErpSettings
from core.times import to_text
from producer.erp.editions.flagship_records import as_declared
from producer.erp.editions.flagship_refusals import FlagshipRefusal
from producer.erp.gateways import Body, Gateway, Request, address, out_of_qimen, text_in, through_qimen
from producer.erp.refusals import Refusal
from producer.erp.signing import sign_flagship, sign_flagship_in_qimen
from schemas.declaration import Declaration, Stream

_EPOCH = 1325347200  # its timestamps count from 2012-01-01 in Beijing
_PAGING = ("page_no", "page_size")
# These are sent as JSON numbers and booleans, and all other parameters as text.
_NOT_TEXT = {"status_type", "hide_delete", "hide_deleted", "mask", "cal_share_post_amount"}


class _Credentials(NamedTuple):
    url: str  # of the direct gateway
    sid: str
    key: str
    secret: str
    salt: str


class Flagship:
    def __init__(self, settings: ErpSettings) -> None:
        start = "direct_" if settings.gateway == "qimen" else ""
        url, key, issued = (getattr(settings, f"{start}{name}") for name in ("url", "app_key", "app_secret"))
        own = _Credentials(str(url), settings.sid, key, *issued.get_secret_value().split(":"))
        self.gateways: Mapping[str, Gateway] = {"direct": Direct(own), "qimen": Qimen(settings, own)}
        self.addresses: Mapping[str, str] = {"direct": address(settings, f"{start}url"), "qimen": address(settings)}
        self.secrets = [settings.app_secret.get_secret_value(), own.secret, own.salt]

    def parameters(self, source: Declaration, asked: dict[str, str]) -> dict[str, str]:
        if not (isinstance(source, Stream) and source.number in asked):
            return asked
        # Where a number is known to replace the window, a window that is sent anyway could only hide the document.
        dropped = {*source.window, *(source.archive_window or ())} if source.look_up_is_confirmed else set()
        names = {source.number: source.number_parameter or source.number}
        return {names.get(name, name): value for name, value in asked.items() if name not in dropped}

    def records(self, source: Declaration, received: list[Any], *, archive: bool) -> list[Any]:
        return [as_declared(source, record, archive=archive) for record in received]


class Direct:
    tolerated_skew = 120

    def __init__(self, credentials: _Credentials) -> None:
        self._credentials = credentials

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        url, sid, key, secret, salt = self._credentials
        query = {
            "sid": sid,
            "key": key,
            "salt": salt,
            "method": endpoint,
            "v": "1.0",
            "timestamp": str(int(now) - _EPOCH),
        }
        if "page_no" in parameters:
            # Counting is the costly part of a query, and only a first page's count is used.
            query |= {name: parameters[name] for name in _PAGING} | {"calc_total": f"{parameters['page_no'] == '0':d}"}
        body = _compact([_filter(parameters)])
        return Request(url, query | {"sign": sign_flagship(query | {"body": body}, secret)}, {}, body)

    def unwrap(self, body: Body) -> Body | Refusal | None:
        return _unwrap(body)


class Qimen:
    tolerated_skew = 600

    def __init__(self, settings: ErpSettings, credentials: _Credentials) -> None:
        self._settings, self._credentials = settings, credentials

    def request(self, endpoint: str, parameters: dict[str, str], now: float) -> Request:
        _, sid, key, secret, salt = self._credentials
        pager = {"page_no": int(parameters["page_no"]) + 1, "page_size": int(parameters["page_size"])}
        form = {"wdt3_customer_id": sid, "wdt_appkey": key, "wdt_salt": salt, "datetime": to_text(now)}
        form |= {"params": _compact(_filter(parameters)), "pager": _compact(pager)}
        form["wdt_sign"] = sign_flagship_in_qimen(form | {"method": endpoint}, secret)
        return through_qimen(self._settings, endpoint, form, now)

    def unwrap(self, body: Body) -> Body | Refusal | None:
        inner = out_of_qimen(body, FlagshipRefusal)
        return _unwrap(inner) if isinstance(inner, dict) else inner


def _filter(parameters: dict[str, str]) -> Body:
    return {n: json.loads(value) if n in _NOT_TEXT else value for n, value in parameters.items() if n not in _PAGING}


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _unwrap(body: Body) -> Body | Refusal | None:
    status, data = text_in(body, "status"), body.get("data")
    if status != "0":
        return FlagshipRefusal(text_in(body, "message"), status) if status else None
    # Rows in any other place are left for the client to find, so that they cannot pass for an empty page.
    return data if isinstance(data, dict) else body

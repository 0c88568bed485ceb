"""Serves Flagship's two gateways. They check credentials, signatures, the clock and the limits, and wrap the reply."""

import hashlib
import json
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sandbox.erp import gate
from sandbox.erp.books import Books
from sandbox.erp.contract import Record, unstamp
from sandbox.erp.flagship.methods import MERGE_LOG, METHODS
from sandbox.erp.flagship.queries import Queries
from sandbox.erp.gate import ErpError

DIRECT_PATH, QIMEN_PATH = "/openapi", "/flagship/router/qm"
SID, KEY, SECRET, SALT = "sandbox3", "sandbox3-ot", "flagship-secret-41d2e8", "flagship-salt-9b07c5"
_EPOCH = unstamp("2012-01-01 00:00:00")
_ON_QIMEN = {f"wdt.{name.lower()}": one for name, one in METHODS.items() if one.on_qimen}


def client_settings(gateway: str, host: str, port: int) -> dict[str, str]:
    own = {"URL": f"http://{host}:{port}{DIRECT_PATH}", "APP_KEY": KEY, "APP_SECRET": f"{SECRET}:{SALT}"}
    if gateway == "qimen":
        of_taobao = {"APP_KEY": gate.APP_KEY, "APP_SECRET": gate.APP_SECRET, "TARGET_APP_KEY": gate.TARGET_APP_KEY}
        own = {f"DIRECT_{name}": value for name, value in own.items()} | of_taobao
        own["URL"] = f"http://{host}:{port}{QIMEN_PATH}"
    return {
        f"WDTSYNC_ERP_{name}": value
        for name, value in {"EDITION": "flagship", "GATEWAY": gateway, "SID": SID, **own}.items()
    }


def signature(packed: str) -> str:
    return hashlib.md5(f"{SECRET}{packed}{SECRET}".encode()).hexdigest()


def packed(value: Any) -> str:
    """Returns names and values end to end, with the keys of each object in order."""
    match value:
        case dict():
            return "".join(f"{name}{packed(value[name])}" for name in sorted(value) if value[name] is not None)
        case list():
            return "".join(packed(item) for item in value)
        case bool():
            return str(value).lower()
    return str(value)


class Flagship:
    def __init__(self, books: Books, seed: int) -> None:
        self.queries = Queries(books, seed)
        self.calls: deque[tuple[str, str, Record]] = deque(maxlen=10_000)  # the gateway, the method and the filter
        self.sid = SID
        self._books, self._quirks = books, books.quirks
        self._recent: deque[float] = deque()
        self._busy = threading.Lock()

    def direct(self, query: dict[str, str], body: str) -> Record:
        try:
            if (query.get("sid"), query.get("key"), query.get("salt")) != (self.sid, KEY, SALT):
                raise ErpError(1, "app auth fail")
            if query.get("sign") != signature(packed({n: v for n, v in query.items() if n != "sign"} | {"body": body})):
                raise ErpError(1, "签名验证失败")
            if query.get("v") != "1.0":
                raise ErpError(8, "版本号不正确")
            if abs(int(query["timestamp"]) + _EPOCH - self._books.now()) > 120:
                raise ErpError(7, "时间戳超出范围")
            with self._admitted():
                return {"status": 0, "data": self._answer_directly(query, json.loads(body))}
        except ErpError as error:
            return {"status": error.code, "message": error.message}

    def qimen(self, form: dict[str, str]) -> Record:
        if "" in form.values() or (form.get("app_key"), form.get("target_app_key")) != (
            gate.APP_KEY,
            gate.TARGET_APP_KEY,
        ):
            return _failure(29, "Invalid app Key")
        if form.get("sign") != gate.qimen_signature(form, gate.APP_SECRET):
            return _failure(25, "Invalid signature")
        if abs(unstamp(form["timestamp"]) - self._books.now()) > 600:
            return _failure(31, "Invalid timestamp")
        if not (method := _ON_QIMEN.get(form["method"])):
            return _failure(22, "Invalid method")
        asked, pager = json.loads(form["params"]), json.loads(form["pager"])
        signed = {name: form[name] for name in ("datetime", "method", "wdt_appkey", "wdt_salt")}
        try:
            if (form.get("wdt3_customer_id"), form["wdt_appkey"], form["wdt_salt"]) != (self.sid, KEY, SALT):
                raise ErpError(1, "app auth fail")
            if form.get("wdt_sign") != signature(packed(signed | {"params": asked, "pager": pager})):
                raise ErpError(1, "签名验证失败")
            if pager["page_no"] < 1:
                raise ErpError(1, "页号不正确")
            self.calls.append(("qimen", method.name, asked))
            with self._admitted():
                counts = self._quirks.flagship_qimen_counts
                data = self.queries.answer(
                    "qimen", method, asked, pager["page_no"] - 1, pager["page_size"], count=counts
                )
        except ErpError as error:
            if self._quirks.qimen_errors == "errorcode":
                return {"response": {"status": error.code, "message": error.message}}
            return _failure(15, "Remote service error", sub_code=str(error.code), sub_message=error.message)
        if not self._quirks.flagship_qimen_quotes_numbers:
            return {"response": {"status": 0, "data": data}}
        return {"response": {"status": "0", "data": data | {n: str(data[n]) for n in data.keys() & {"total_count"}}}}

    def _answer_directly(self, query: dict[str, str], arguments: list[Record]) -> Record:
        [asked] = arguments
        self.calls.append(("direct", query["method"], asked))
        if query["method"] == MERGE_LOG:
            return self.queries.merges(asked)
        if not (method := METHODS.get(query["method"])):
            raise ErpError(100, "接口不存在")
        if not {"page_no", "page_size"} <= query.keys():
            raise ErpError(100, "本接口仅支持分页查询")
        number, size = int(query["page_no"]), int(query["page_size"])
        return self.queries.answer("direct", method, asked, number, size, count=query.get("calc_total") == "1")

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        quirks, now = self._quirks, time.time()
        with self._books.lock:
            while self._recent and self._recent[0] <= now - 60:
                self._recent.popleft()
            if len(self._recent) >= quirks.calls_per_minute:
                raise ErpError(100, "超过每分钟最大调用频率限制，请稍后重试")
            self._recent.append(now)
            if quirks.flagship_back_end_failures:
                quirks.flagship_back_end_failures -= 1
                raise ErpError(100, "invalid http status 502")
        if not self._busy.acquire(blocking=not quirks.flagship_refuses_parallel_calls):
            raise ErpError(100, "超过每分钟最大并发次数限制,请稍后重试")
        try:
            yield
        finally:
            self._busy.release()


def _failure(code: int, message: str, **more: str) -> Record:
    return {"response": {"flag": "failure", "code": code, "message": message, **more}}

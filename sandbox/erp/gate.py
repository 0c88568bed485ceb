"""Decides who may call: it checks credentials, signatures, timestamps and the rate limit."""

import hashlib
import hmac
import math
import time
from collections import defaultdict, deque

from sandbox.erp.books import Books
from sandbox.erp.contract import Endpoint, unstamp

SID = "sandbox"
APP_KEY = "10000001"
APP_SECRET = "sandbox-secret-7f3a9c"
TARGET_APP_KEY = "20000002"
QIMEN_PATH = "/router/qm"


class ErpError(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.code = code
        self.message = message


class QimenError(Exception):
    def __init__(self, code: int, message: str, sub_code: str = "", sub_message: str = "") -> None:
        self.code = code
        self.message = message
        self.sub_code = sub_code
        self.sub_message = sub_message


def direct_signature(parameters: dict[str, str], secret: str) -> str:
    parts = []
    for name in sorted(parameters.keys() - {"sign"}):
        value = parameters[name]
        parts.append(f"{str(len(name)).zfill(2)}-{name}:{str(len(value)).zfill(4)}-{value}")
    return hashlib.md5(f"{';'.join(parts)}{secret}".encode()).hexdigest()


def qimen_signature(parameters: dict[str, str], secret: str) -> str | None:
    key = secret.encode()
    text = "".join(f"{n}{parameters[n]}" for n in sorted(parameters.keys() - {"sign"}) if parameters[n]).encode()
    digest = {
        "md5": hashlib.md5(key + text + key).digest(),
        "hmac": hmac.digest(key, text, "md5"),
        "hmac-sha256": hmac.digest(key, text, "sha256"),
    }.get(parameters.get("sign_method", ""))
    return digest.hex().upper() if digest else None


class Gate:
    def __init__(self, books: Books) -> None:
        self.sid = SID
        self._books = books
        self._recent_calls: dict[Endpoint | None, deque[float]] = defaultdict(deque)

    def endpoint(self, path: str, parameters: dict[str, str]) -> Endpoint | None:
        if path != QIMEN_PATH:
            return next((one for one in self._books.endpoints if path == f"/openapi2/{one.file}"), None)
        method = parameters.get("method", "").removeprefix("hu3cgwt0tc.")
        return next((one for one in self._books.endpoints if method and one.method == method), None)

    def admit_direct(self, kind: Endpoint, parameters: dict[str, str]) -> None:
        # The real codes for a bad signature and a stale timestamp are unknown; 9001 and 9002 are invented.
        if (parameters.get("sid"), parameters.get("appkey")) != (self.sid, APP_KEY):
            raise ErpError(1007, "卖家账号或 appkey 不存在")
        if parameters.get("sign") != direct_signature(parameters, APP_SECRET):
            raise ErpError(9001, "签名不正确")
        timestamp = parameters.get("timestamp", "")
        if not timestamp.isdecimal() or abs(int(timestamp) - self._books.now()) > 300:
            raise ErpError(9002, "时间戳已过期")
        if self._seconds_banned(kind):
            raise ErpError(1012, "调用过于频繁")

    def admit_qimen(self, parameters: dict[str, str]) -> Endpoint:
        for name, code in (("method", 21), ("sign", 24), ("app_key", 28), ("timestamp", 30), ("sid", 40), ("v", 40)):
            if name not in parameters:
                raise QimenError(code, f"Missing {name}")
        if "" in parameters.values():  # Alibaba's own signers disagree on these
            raise QimenError(41, "Invalid arguments")
        if (parameters["app_key"], parameters.get("target_app_key")) != (APP_KEY, TARGET_APP_KEY):
            raise QimenError(29, "Invalid app Key")
        if parameters["sign"] != qimen_signature(parameters, APP_SECRET):
            raise QimenError(25, "Invalid signature")
        try:
            skew = abs(unstamp(parameters["timestamp"]) - self._books.now())
        except ValueError:
            skew = math.inf
        if skew > 600:
            raise QimenError(31, "Invalid timestamp")
        kind = self.endpoint(QIMEN_PATH, parameters)
        if kind is None:
            raise QimenError(22, "Invalid method")
        if seconds := self._seconds_banned(kind):
            ban = f"This ban will last for {seconds} more seconds"
            raise QimenError(7, "App Call Limited", "accesscontrol.limited-by-api-access-count", ban)
        if parameters["sid"] != self.sid:
            raise ErpError(1007, "卖家账号不存在")
        return kind

    def _seconds_banned(self, kind: Endpoint) -> int:
        quirks, now = self._books.quirks, time.time()
        with self._books.lock:
            calls = self._recent_calls[kind if quirks.rate_limit_per == "endpoint" else None]
            while calls and calls[0] <= now - 60:
                calls.popleft()
            if len(calls) >= quirks.calls_per_minute:
                return math.ceil(calls[0] + 60 - now)
            calls.append(now)
            return 0

"""Serves the gateways of both editions over real HTTP, from one business.

Enterprise has Qimen at /router/qm and its direct gateway under /openapi2/. Flagship has them at /flagship/router/qm
and /openapi.
"""

import json
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from sandbox.erp import gate
from sandbox.erp.books import Books
from sandbox.erp.business import Business
from sandbox.erp.company.company import Company
from sandbox.erp.contract import Endpoint
from sandbox.erp.documents import Documents
from sandbox.erp.flagship import gateways as flagship
from sandbox.erp.gate import ErpError, Gate, QimenError
from sandbox.erp.oddities import BAD_ESCAPE
from sandbox.erp.queries import Queries
from sandbox.erp.quirks import Quirks


@dataclass(frozen=True)
class Call:
    path: str
    parameters: dict[str, str]
    json: str | None = None  # the body, if it is no form


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: int = 200
    # Halfway through the body, the server may pause, and it may hang up.
    stall_seconds: float = 0
    hangs_up: bool = False

    @classmethod
    def of(cls, body: Any) -> "Reply":
        """Returns a reply with this body as JSON. A `Decimal` is written as a JSON number, digit for digit."""
        text = json.dumps(body, ensure_ascii=False, default=lambda number: f"\0number {number}")
        text = text.replace(json.dumps(BAD_ESCAPE), r'"C:\xiaoshou"')
        return cls(re.sub(r'"\\u0000number ([^"]+)"', r"\1", text).encode(errors="backslashreplace"))


def client_settings(gateway: str, host: str, port: int) -> dict[str, str]:
    return {
        "WDTSYNC_ERP_GATEWAY": gateway,
        "WDTSYNC_ERP_URL": f"http://{host}:{port}/{'router/qm' if gateway == 'qimen' else 'openapi2'}",
        "WDTSYNC_ERP_SID": gate.SID,
        "WDTSYNC_ERP_APP_KEY": gate.APP_KEY,
        "WDTSYNC_ERP_APP_SECRET": gate.APP_SECRET,
        "WDTSYNC_ERP_TARGET_APP_KEY": gate.TARGET_APP_KEY,
    }


class SimulatedErp:
    """Serves while it is entered as a context manager."""

    def __init__(self, quirks: Quirks, *, seed: int, host: str = "127.0.0.1", port: int = 0) -> None:
        self.quirks = quirks
        self._seed = seed
        self.books = Books(quirks)
        self.business = Business(self.books, seed)
        self.documents = Documents(self.books)
        self.queries = Queries(self.books, seed)
        self.gate = Gate(self.books)
        self.flagship = flagship.Flagship(self.books, seed)
        self.calls: deque[Call] = deque(maxlen=10_000)
        self.call_counts: Counter[Endpoint | None] = Counter()  # None counts the calls to no known endpoint
        # Runs before each answer. It may edit the books, or return a reply to send instead.
        self.intercept: Callable[[Call], Reply | None] = lambda call: None
        self._server = ThreadingHTTPServer((host, port), _handler(self))
        self.port = self._server.server_port

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def open_company(self, at: float) -> Company:
        """Starts a business that has documents of every kind. Its books leave out what `business` makes."""
        return Company(self.books, self.documents, self._seed, at)

    def note(self, call: Call) -> None:
        with self.books.lock:
            self.calls.append(call)
            self.call_counts[self.gate.endpoint(call.path, call.parameters)] += 1

    def answer(self, call: Call) -> Reply:
        if self.quirks.redirects:
            self.quirks.redirects -= 1
            return Reply(b"", 302)
        if call.path == flagship.QIMEN_PATH:
            return Reply.of(self.flagship.qimen(call.parameters))
        if call.path == flagship.DIRECT_PATH:
            return Reply(b"", 415) if call.json is None else Reply.of(self.flagship.direct(call.parameters, call.json))
        if call.path == gate.QIMEN_PATH:
            if call.parameters.get("format") != "json":
                return Reply(b'<?xml version="1.0" encoding="utf-8" ?><response></response>')
            return Reply.of(self._qimen(call.parameters))
        kind = self.gate.endpoint(call.path, call.parameters)
        if kind is None:
            return Reply(b"<html>404 Not Found</html>", 404)
        try:
            self.gate.admit_direct(kind, call.parameters)
            return Reply.of({"code": 0, "message": ""} | self.queries.answer("direct", kind, call.parameters))
        except ErpError as error:
            return Reply.of({"code": error.code, "message": error.message})

    def _qimen(self, parameters: dict[str, str]) -> dict[str, Any]:
        try:
            kind = self.gate.admit_qimen(parameters)
            return {"response": {"errorcode": 0, "message": ""} | self.queries.answer("qimen", kind, parameters)}
        except ErpError as error:
            if self.quirks.qimen_errors == "errorcode":
                return {"response": {"errorcode": error.code, "message": error.message}}
            failure = QimenError(15, "Remote service error", str(error.code), error.message)
        except QimenError as error:
            failure = error
        general = self.quirks.qimen_errors == "error_response"
        word = "msg" if general else "message"
        body = {"code": failure.code, word: failure.message, "request_id": f"sim{len(self.calls)}"}
        if failure.sub_code:
            body |= {"sub_code": failure.sub_code, f"sub_{word}": failure.sub_message}
        return {"error_response": body} if general else {"response": {"flag": "failure"} | body}


def _handler(erp: SimulatedErp) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # clients get killed here
                super().handle()

        def do_POST(self) -> None:
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            form, text = ("", body) if self.headers.get_content_type() == "application/json" else (body, None)
            call = Call(url.path, dict(parse_qsl(f"{url.query}&{form}", keep_blank_values=True)), text)
            erp.note(call)
            reply = erp.intercept(call) or erp.answer(call)
            self.send_response_only(reply.status)
            if erp.quirks.date_header:
                self.send_header("Date", formatdate(erp.books.now(), usegmt=True))
            if reply.status == 302:
                self.send_header("Location", "/maintenance")
            self.send_header("Content-Type", erp.quirks.content_type)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            half = len(reply.body) // 2
            self.wfile.write(reply.body[:half])
            time.sleep(reply.stall_seconds)
            if reply.hangs_up:
                self.close_connection = True
            else:
                self.wfile.write(reply.body[half:])

        do_GET = do_POST

    return Handler

"""Serves ERP pages that are ready on disk. The simulator would spend more CPU on a page than its reader does."""

import json
import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from benchmarks.loads import Load
from sandbox.erp.contract import TRADE, unstamp
from sandbox.ports import HOST

LONGEST_WINDOW = 3600
PAGE_SIZE = 100


@dataclass
class ReadyPages:
    """Speaks Qimen, with its window and page limits. It checks no signature and has no rate limit."""

    load: Load
    port: int = 0
    calls: list[float] = field(default_factory=list)  # when each one for orders came, in Unix time

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/router/qm"

    def answer(self, parameters: dict[str, str]) -> Sequence[bytes]:
        if parameters["method"] != TRADE.method:
            return [_envelope(0, total_count=0)]
        self.calls.append(time.time())
        start, end = unstamp(parameters["start_time"]), unstamp(parameters["end_time"])
        number, size = int(parameters["page_no"]), int(parameters["page_size"])
        if not 0 < end - start < LONGEST_WINDOW or size > PAGE_SIZE:
            return [_envelope(2830)]
        first, stop = bisect_left(self.load.seconds, start), bisect_right(self.load.seconds, end)
        begin, finish = (self.load.offsets[min(first + page * size, stop)] for page in (number, number + 1))
        with self.load.path.open("rb") as file:
            file.seek(begin)
            orders = file.read(finish - begin).replace(b"\n", b",")[:-1]
        opening, closing = _envelope(0, total_count=stop - first, trades=[]).split(b"[")
        return [opening, b"[", orders, closing]


def _envelope(code: int, **content: object) -> bytes:
    return json.dumps({"response": {"errorcode": code, "message": "", **content}}).encode()


@contextmanager
def serving(load: Load) -> Iterator[ReadyPages]:
    pages = ReadyPages(load)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            body = b"".join(pages.answer(dict(parse_qsl(f"{urlsplit(self.path).query}&{form}"))))
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        pages.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield pages
        finally:
            server.shutdown()

"""Serves `/metrics` and `/health` for a running program."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import structlog
from prometheus_client import PROCESS_COLLECTOR, generate_latest

from core.current_account import chosen
from core.errors import SettingsError
from core.runtime.accounts import Account, at_once, in_turn
from core.runtime.lifecycle import Lifecycle, in_background
from core.settings.sections import AlertingSettings, ProgramSettings
from core.status import metrics
from core.status.pipeline import StatusReader

# The main loop stands still during a call to a server. A MySQL ping and statement may take 60 s each.
HUNG_SECONDS = 120
_SCRAPE_SECONDS = 3  # well within Prometheus's timeout

Settings = ProgramSettings | AlertingSettings

log = structlog.get_logger()


def serve_metrics(
    settings: Settings | Mapping[Account, Settings], lifecycle: Lifecycle, *own: metrics.Group, longest_call: float = 0
) -> None:
    """Serves in the background until the process ends, for one account or several. It does nothing with no port."""
    accounts = settings if isinstance(settings, Mapping) else {chosen(): settings}
    listen = next(iter(accounts.values())).metrics
    host, port = listen.host, listen.port
    if not port:
        return
    for group in own:
        in_turn(accounts, group.start)
    readings = {
        account: partial(_set_gauges, StatusReader(one, with_members=False), one) for account, one in accounts.items()
    }
    one_scrape_at_a_time = threading.Lock()

    def answer(path: str) -> tuple[HTTPStatus, bytes]:
        if path == "/metrics":
            with one_scrape_at_a_time:
                metrics.PIPELINE.clear()
                for reading in at_once(readings).values():
                    reading.result()
                return HTTPStatus.OK, b"".join(map(generate_latest, (metrics.PIPELINE, *own, PROCESS_COLLECTOR)))
        if path != "/health":
            return HTTPStatus.NOT_FOUND, b"There are /metrics and /health.\n"
        if (still := time.monotonic() - lifecycle.alive_at) > HUNG_SECONDS + longest_call:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"hung for %d seconds\n" % still
        return HTTPStatus.OK, b"ok\n"

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def handle(self) -> None:
            with suppress(OSError):  # the scraper gave up
                super().handle()

        def do_GET(self) -> None:
            status, body = answer(urlsplit(self.path).path)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on {host}:{port} (WDTSYNC_METRICS_HOST, WDTSYNC_METRICS_PORT): {error.strerror}. "
            "Each program on a machine needs a port of its own."
        ) from None
    in_background(server.serve_forever)
    log.info("Serving /metrics and /health", address=f"{host}:{port}")


def _set_gauges(reader: StatusReader, settings: Settings) -> None:
    status = reader.status(patience=_SCRAPE_SECONDS)
    for server, error in status.errors.items():
        metrics.SERVER_UP.labels(server).set(error is None)
    for position, limit in status.age_limits.items():
        metrics.AGE_LIMIT.labels(position).set(limit)
    for name, lags in status.group.lags.items() if status.group else ():
        for lag in lags:
            metrics.LAG.labels(name, lag.partition.number).set(lag.messages)
    if group := status.group:
        for name in {*group.lags, *group.stuck}:
            metrics.STUCK.labels(name).set(name in group.stuck)
    if not status.state:
        return
    metrics.BUDGET.labels("used").set(status.state.calls_last_minute)
    metrics.BUDGET.labels("limit").set(settings.erp.calls_per_minute)
    for priority, name, calls in status.state.calls_last_hour:
        metrics.CALLS_LAST_HOUR.labels(priority.label, name).set(calls)
    for directory in status.state.directories:
        metrics.OPEN_LETTERS.labels(directory.name).set(directory.dead_letters)
    for name, table in status.state.tables.items():
        metrics.STOPPED.labels(name).set(bool(table.entry.stopped))
    for stream in status.state.streams:
        for position, second in stream.positions.items():
            if second is not None:
                metrics.POSITION.labels(stream.name, position).set(second)
        for position, age in status.ages(stream).items():
            metrics.AGE.labels(stream.name, position).set(age)
        metrics.OPEN_LETTERS.labels(stream.name).set(stream.dead_letters)
        metrics.REFUSED.labels(stream.name).set(stream.name in status.state.refusals)
        metrics.UNPROVEN.labels(stream.name).set(len(stream.unproven))
        metrics.GAPS.labels(stream.name).set(len(stream.lost_ranges))
        if audit := stream.audit:
            metrics.VANISHED.labels(stream.name, "suspected").set(audit.vanished.suspected - audit.vanished.held_back)
            metrics.VANISHED.labels(stream.name, "held_back").set(audit.vanished.held_back)
            if audit.audited_at:
                metrics.AUDITED.labels(stream.name).set(audit.audited_at)

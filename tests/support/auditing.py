"""The audit in this process, on orders that a backfill has read, so that a test decides when it runs."""

import time
from contextlib import closing, contextmanager

from core.runtime.lifecycle import Lifecycle
from producer.audit.auditor import audit_once
from producer.connections import Connections
from producer.erp.budget import Priority
from sandbox.erp.contract import stamp
from schemas.streams.trades import TRADES
from tests.support.pipeline import wait_until
from tests.support.reading import poller_settings
from tests.support.records import place, trade


class Past:
    """Four hours of yesterday."""

    def __init__(self, pipeline, stream=TRADES):
        self.pipeline, self.erp, self.stream = pipeline, pipeline.erp, stream
        self.start = (int(time.time()) // 3600 - 24) * 3600
        self.sections = {"audit": {"calls_per_day": 10**6}, "poll": {"sweep_delay": 0}}

    def place(self, number, hour, shop="A", lines=(1,), **fields):
        place(self.erp, trade(number, lines, shop_no=shop, **fields), self.start + int(3600 * hour) + number)

    def fill(self):
        hours = ["--since", stamp(self.start), "--until", stamp(self.start + 4 * 3600 - 1)]
        self.pipeline.run("wdtsync", "backfill", "--stream", self.stream.name, *hours)
        self.drain()

    def drain(self):
        self.pipeline.run("consumer", "--drain")

    def poll(self):
        """Lets live reading land past this moment."""
        now = int(time.time())
        wait_until(lambda: time.time() >= now + 2)
        self.pipeline.run("poller", "--window", "--stream", self.stream.name, "--since", stamp(now))
        self.drain()

    def audit(self, rounds=1):
        """Returns the calls that it made. Before each round, all that waits is made due."""
        before = len(self.erp.calls)
        with self.connections() as connections:
            for _ in range(rounds):
                self.let_pass(60)
                audit_once(connections, [self.stream])
        return list(self.erp.calls)[before:]

    @contextmanager
    def connections(self):
        pipeline = self.pipeline
        servers = {"kafka": pipeline.settings.kafka.model_dump(), "mysql": {"url": pipeline.runner_url}}
        settings = poller_settings(
            self.erp, "qimen", erp={"calls_per_minute": 10**5, "retry_wait": 0.01}, **servers | self.sections
        )
        connections = Connections(settings, Lifecycle(), Priority.AUDIT)
        with closing(connections.database):
            yield connections

    def let_pass(self, seconds):
        for table, columns in {"audit": "checked_at read_at tried_at", "vanished": "missed_at tried_at"}.items():
            earlier = ", ".join(f"{name} = {name} - INTERVAL {seconds} SECOND" for name in columns.split())
            self.pipeline.rows(f"UPDATE @sync_{table} SET {earlier}")

    def marked(self):
        self.drain()
        return set(
            self.pipeline.column(f"SELECT {self.stream.key} FROM @{self.stream.table} WHERE deleted_at IS NOT NULL")
        )

    def held_back(self):
        return self.pipeline.column("SELECT held_back FROM @sync_vanished WHERE held_back IS NOT NULL")

"""Declares every metric. `python -m core.status.metrics` prints docs/reference/metrics.md from this list."""

from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, disable_created_metrics

from core.current_account import DEFAULT, current

disable_created_metrics()  # type: ignore[no-untyped-call]


_ACCOUNT = "account"

M = TypeVar("M", Counter, Gauge, Histogram)


class ByAccount(Generic[M]):
    """A metric that also has the label `account`, which it fills in by itself."""

    def __init__(self, metric: M) -> None:
        self.metric: M = metric

    def labels(self, *values: object) -> M:
        return self.metric.labels(*values, current())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.labels(), name)


class Declared(NamedTuple):
    name: str
    kind: str
    labels: tuple[str, ...]
    meaning: str


class Group(CollectorRegistry):
    """Metrics that are served together, and make one section of the page."""

    def __init__(self, title: str, introduction: str) -> None:
        super().__init__()
        self.title, self.introduction = title, introduction
        self.declared: list[Declared] = []
        self._metrics: dict[str, ByAccount[Any]] = {}

    def counter(self, name: str, meaning: str, *labels: str) -> ByAccount[Counter]:
        return self._declare(Counter, name, meaning, labels)

    def histogram(self, name: str, meaning: str) -> ByAccount[Histogram]:
        return self._declare(Histogram, name, meaning, (), buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 60))

    def gauge(self, name: str, meaning: str, *labels: str) -> ByAccount[Gauge]:
        return self._declare(Gauge, name, meaning, labels)

    def start(self) -> None:
        """Sets the current account's metrics to 0 if they have no other label, or `rate()` would miss their start."""
        for one in (one for one in self.declared if not one.labels):
            self._metrics[one.name].labels()

    def clear(self) -> None:
        """Removes the values of all gauges."""
        for one in (one for one in self.declared if one.kind == "gauge"):
            self._metrics[one.name].metric.clear()

    def collect(self) -> Iterator[Metric]:
        """Leaves the default account's name out, so that its series stay the same when an account is added."""
        for metric in super().collect():
            for sample in (one for one in metric.samples if one.labels[_ACCOUNT] == DEFAULT):
                del sample.labels[_ACCOUNT]
            yield metric

    def _declare(self, kind: type[M], name: str, meaning: str, labels: tuple[str, ...], **more: Any) -> ByAccount[M]:
        self.declared.append(Declared(name, kind.__name__.lower(), labels, meaning))
        self._metrics[name] = ByAccount(kind(name, meaning, (*labels, _ACCOUNT), registry=self, **more))
        return self._metrics[name]


PIPELINE = Group(
    "The pipeline",
    "These metrics describe the whole pipeline. Every poller and every consumer serves them, and reads them from\n"
    "MySQL and Kafka each time Prometheus asks. So you can still see the lag when all consumers are down, and the\n"
    "age of the data when the poller is down.\n\n"
    "Because all processes report the same values, combine them with `max`, and never with `sum`. A metric is\n"
    "missing while its server does not answer, or while the time that it reports is not known yet.",
)
SERVER_UP = PIPELINE.gauge("wdtsync_server_up", "1 if `kafka` or `mysql` answered this process, else 0", "server")
LAG = PIPELINE.gauge("wdtsync_consumer_lag", "Messages that the group has not committed", "stream", "partition")
POSITION = PIPELINE.gauge(
    "wdtsync_position_timestamp_seconds",
    "Unix time of `read_through`, `swept_through`, `landed_through`, `complete_from` and `complete_through`",
    "stream",
    "position",
)
AGE = PIPELINE.gauge(
    "wdtsync_age_seconds",
    "How far `read_through`, `landed_through` and `complete_through` are behind the present. While one is not "
    "known yet, the start of the cursor is used instead",
    "stream",
    "position",
)
AGE_LIMIT = PIPELINE.gauge(
    "wdtsync_age_limit_seconds", "The age above which `wdtsync status --check` fails", "position"
)
OPEN_LETTERS = PIPELINE.gauge("wdtsync_open_dead_letters", "Dead letters not yet retried or dismissed", "stream")
UNPROVEN = PIPELINE.gauge("wdtsync_unproven_windows", "Windows that could not be proven complete", "stream")
AUDITED = PIPELINE.gauge(
    "wdtsync_audited_timestamp_seconds", "Unix time by which all of the audit's range had last been checked", "stream"
)
VANISHED = PIPELINE.gauge(
    "wdtsync_vanished_orders",
    "Orders that the ERP may have deleted: `suspected` ones are being looked up, and `held_back` ones need a person",
    "stream",
    "state",
)
GAPS = PIPELINE.gauge("wdtsync_lost_ranges", "Ranges that Kafka lost, waiting for `wdtsync recover`", "stream")
STOPPED = PIPELINE.gauge("wdtsync_table_stopped", "1 while a copied table is stopped and needs fixing", "stream")
REFUSED = PIPELINE.gauge("wdtsync_erp_refused", "1 while the ERP refuses to serve the stream", "stream")
STUCK = PIPELINE.gauge("wdtsync_kafka_stuck", "1 while the topic is missing or a partition has no leader", "stream")
BUDGET = PIPELINE.gauge(
    "wdtsync_erp_budget_calls", "ERP calls of the last minute by all processes (`used`), and their `limit`", "kind"
)
CALLS_LAST_HOUR = PIPELINE.gauge(
    "wdtsync_erp_calls_last_hour",
    "ERP calls of the last hour by all processes, by class: `live`, `sweep`, `commands`, `retry` or `audit`",
    "class",
    "stream",
)

POLLER = Group("The poller", "Each process reports its own values. Counters start at 0 when it starts.")
ERP_CALLS = POLLER.counter("wdtsync_erp_calls_total", "ERP calls: `ok`, `rate_limited` or `failed`", "outcome")
ERP_SECONDS = POLLER.histogram("wdtsync_erp_call_seconds", "How long an ERP call took")
PUBLISHED = POLLER.counter(
    "wdtsync_published_total",
    "Orders and rows that Kafka confirmed, by reader: `live`, `sweep`, `retry` or `audit`",
    "stream",
    "reader",
)
AUDIT_FINDINGS = POLLER.counter(
    "wdtsync_audit_findings_total",
    "Orders that the audit found `missing` or `different` and mended, or marked as `deleted`",
    "stream",
    "kind",
)
EXTRA_VALUES = POLLER.counter("wdtsync_extra_values_total", "Values that fit no column and went to `extra`", "stream")
LEASE_HELD = POLLER.gauge("wdtsync_lease_held", "1 if this poller reads the stream, 0 if it stands by", "stream")

CONSUMER = Group("The consumer", "Each process reports its own values. Counters start at 0 when it starts.")
MESSAGES = CONSUMER.counter("wdtsync_consumed_total", "Messages that were written, outdated or made dead letters")
WRITTEN = CONSUMER.counter("wdtsync_written_total", "Orders, and rows of copied tables, written to MySQL")
BATCH_SECONDS = CONSUMER.histogram("wdtsync_batch_seconds", "How long one attempt to write a batch took")
ASSIGNED = CONSUMER.gauge("wdtsync_assigned_partitions", "Partitions that this consumer reads")
PAUSED = CONSUMER.gauge(
    "wdtsync_consumer_paused", "1 while reading is paused, because MySQL is slow or down or a stream must wait"
)

_INTRODUCTION = """\
# Metrics

<!-- Made by `make docs` from core/status/metrics.py. -->

If you set [`WDTSYNC_METRICS_PORT`](settings.md#operation), a running poller or consumer serves two HTTP paths. A
one-shot command, such as `poller --window`, serves nothing. To watch those, use `wdtsync status --check`.

| Path | What it returns |
|---|---|
| `/metrics` | The metrics below, and the usual `process_*` metrics, in Prometheus's text format. |
| `/health` | Status 200, or 503 if the main loop has not moved for longer than any call to a server may take. |

**"Healthy" means only that the program is not hung.** A program that waits for a server to come back is healthy,
because a restart would not help it. The [alerts](../how-to/operate.md#alerts) tell you about the outage itself.

If you have [several accounts](../how-to/accounts.md), each metric of a named account also has the label `account`.
Those of the default account never have it.

The [glossary](../concepts/glossary.md) explains the terms in the tables below.
"""


def page() -> str:
    sections = [_INTRODUCTION]
    for group in (PIPELINE, POLLER, CONSUMER):
        rows = "".join(
            f"| `{name}` | {kind} | {', '.join(f'`{label}`' for label in labels)} | {meaning} |\n"
            for name, kind, labels, meaning in group.declared
        )
        heading = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
        sections.append(f"## {group.title}\n\n{group.introduction}\n\n{heading}{rows}")
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")

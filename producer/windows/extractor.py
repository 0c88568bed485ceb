"""Reads windows of one stream from the ERP, cleans their orders, and publishes them."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import structlog

from core.errors import Unavailable
from core.kafka.dead_letters import DeadLetter, letter_id
from core.model.orders import Order
from core.state import directories
from core.state.in_flight import Published
from core.status import metrics
from core.times import Window, to_text
from producer.checkpoint import Spans
from producer.cleaning.cleaner import Unusable, to_message
from producer.connections import Connections, Horizon
from producer.windows.proof import Sighting
from producer.windows.reader import FULL_EFFORT, Effort, WindowReader, WindowResult, queries_for
from schemas.declaration import Stream

# Takes an order and its message.
Outlet = Callable[[Order, bytes], None]
OnWindow = Callable[[Published], None]
_BATCH_BYTES = 2**19  # of messages

log = structlog.get_logger()


class Extractor:
    """Publishes every order that it reads.

    To do something else, a subclass overrides the two hooks, `read_and_send` and `on_unusable`. It builds them from
    `read`, `read_in_batches` and `send`.
    """

    def __init__(
        self,
        connections: Connections,
        stream: Stream,
        *,
        archive: bool = False,
        quiet: bool = False,
        effort: Effort = FULL_EFFORT,
    ) -> None:
        settings = connections.settings
        self.stream = stream
        self.published = 0
        self.connections = connections
        self.checkpoint = connections.checkpoint(stream.name)
        self.cleaner = connections.cleaner(stream)
        queries = queries_for(stream, settings, archive=archive)
        size = settings.of_stream(stream.name).page_size
        self._reader = WindowReader(
            connections.erp, queries, self.cleaner, size, effort=effort, known_codes=self._codes
        )
        self._published_metric = metrics.PUBLISHED.labels(stream.name, connections.priority.name.lower())
        self._quiet = quiet
        self._log = log.bind(stream=stream.name)
        self._extra_fields_reported: set[str] = set()

    def publish_window(
        self,
        start: int,
        horizon: Horizon,
        *,
        move: OnWindow = lambda _: None,
        save: OnWindow = lambda _: None,
        must_save: bool = True,
    ) -> Published | None:
        """Publishes the next window from `start`, and returns it, or None if there is nothing up to the horizon.

        Once Kafka has confirmed all of it, the checkpoint calls `move` and then `save`.
        """

        def move_if_past(result: WindowResult, count: int, spans: Spans) -> Published | None:
            if result.window.end > horizon():
                return None  # a reply showed that our clock was ahead, so the window may still grow
            self._report(result, count)
            published = Published(result.window, result.records, result.unproven, spans, result.reasons)
            move(published)
            return published

        while start <= (end := horizon()):
            # The proof holds only for a window that is wholly past.
            self.connections.lifecycle.sleep(end + 1 - self.connections.erp.clock.now())
            before = self.published
            result = self.read_and_send(Window(start, end))
            move_cursor = partial(move_if_past, result, self.published - before)
            if published := self.checkpoint.commit(move_cursor, save, must_save=must_save):
                return published
        return None

    def publish_range(
        self, start: int, horizon: Horizon, *, move: OnWindow = lambda _: None, save: OnWindow = lambda _: None
    ) -> Iterator[Published]:
        """Publishes one window after another up to the horizon, and yields each."""
        while published := self.publish_window(start, horizon, move=move, save=save):
            yield published
            start = published.window.end + 1

    def publish_again(self, window: Window, *, move: OnWindow = lambda _: None) -> Iterator[Published]:
        return self.publish_range(window.start, lambda: window.end, move=move)

    def count(self, window: Window, *, archive: bool = False) -> int:
        """Returns how many orders the ERP, or else its archive, counts in a window of two seconds or more."""
        return self._reader.count(window, archive=archive)

    def ask_the_time(self) -> None:
        """Makes one call, so that its reply can correct the clock. It asks about yesterday, which is surely past."""
        self._reader.ask_the_time(int(self.connections.erp.clock.now()) - 86400)

    def read_and_send(self, wanted: Window) -> WindowResult:
        """Reads one window from the start of `wanted`, and sends the orders that should be published.

        This is a hook. It may be called again for the same start, after a failure or a correction of the clock.
        """
        return self.read(wanted, self.send)

    def send(self, order: Order, message: bytes) -> None:
        """Queues an order, which is confirmed with the rest of its window."""
        self.checkpoint.publish([(str(order.id), message)])
        self.published += 1

    def read(self, wanted: Window, outlet: Outlet) -> WindowResult:
        """Reads one window from the start of `wanted`, and gives each clean order to `outlet`."""
        return self._reader.read(wanted, partial(self._clean, wanted, outlet))

    def send_first_page(self, window: Window) -> bool:
        """Sends the first page of a window that may still grow, and returns whether that was all of it."""
        return self._reader.read_first_page(window, partial(self._clean, window, self.send))

    def read_in_batches(self, wanted: Window, outlet: Callable[[list[Order]], None]) -> WindowResult:
        """Reads as `read` does, but gives the orders to `outlet` in batches. The last batch may be empty."""
        waiting: list[Order] = []
        waiting_bytes = 0

        def collect(order: Order, message: bytes) -> None:
            nonlocal waiting, waiting_bytes
            waiting.append(order)
            waiting_bytes += len(message)
            if waiting_bytes > _BATCH_BYTES:
                outlet(waiting)
                waiting, waiting_bytes = [], 0

        result = self.read(wanted, collect)
        outlet(waiting)
        return result

    def on_unusable(self, sighting: Sighting, wanted: Window, reason: str) -> None:
        """Sets a record that cannot become an order aside as a dead letter. This is a hook."""
        name = self.stream.name
        # Escaped, as one emoji makes any other text four times its size.
        hidden = self.cleaner.hide(sighting.record)
        identity = letter_id(name, json.dumps(hidden).encode())  # stays the same when its buyer is forgotten
        record = json.dumps(self.cleaner.forget(hidden, sighting.fetched_at)).encode()
        number = self.cleaner.peek(sighting.record, self.stream.number)
        origin = f"the window from {to_text(wanted.start)}"
        modified = to_text(sighting.modified if sighting.modified and sighting.modified in wanted else wanted.start)
        letter = DeadLetter(identity, name, "poller", origin, number, reason, modified, record)
        self.connections.dead_letters.set_aside(letter)

    def _clean(self, wanted: Window, outlet: Outlet, sighting: Sighting) -> None:
        if self.cleaner.lacks_lines(sighting.record):
            return  # its window is unproven, so it is read again
        try:
            order = self.cleaner.clean(sighting.record, sighting.fetched_at, asked=sighting.asked)
            message = to_message(order)
        except Unusable as problem:
            self.on_unusable(sighting, wanted, str(problem))
        else:
            outlet(order, message)

    def _codes(self, column: str) -> list[str]:
        """Returns the codes of all shops or warehouses, if the column refers to one."""
        if directory := self.stream.references.get(column):
            with suppress(Unavailable), self.connections.database.transaction() as sql:
                return directories.listed(self.connections.database, sql, directory)
        return []

    def _report(self, result: WindowResult, published: int) -> None:
        extra = self.cleaner.extra_counts
        self._published_metric.inc(published)
        metrics.EXTRA_VALUES.labels(self.stream.name).inc(extra.total())
        report = self._log.info if published and not self._quiet else self._log.debug
        counts = {"values_in_extra": extra.total()} if extra else {}
        report("Published a window", window=str(result.window), orders=published, **counts)
        if new_fields := sorted(extra.keys() - self._extra_fields_reported)[: 1000 - len(self._extra_fields_reported)]:
            self._log.warning("Unknown or unfit values were kept in `extra`", fields=new_fields[:50])
        self._extra_fields_reported.update(new_fields)
        extra.clear()
        for window in result.unproven:
            self._log.warning(
                "Could not prove a window complete", window=str(window), reason=result.reasons.get(window)
            )

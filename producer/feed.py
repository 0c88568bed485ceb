"""One stream's way from the ERP into Kafka."""

import json
from collections.abc import Callable

import structlog

from core.dead_letters import DeadLetter, DeadLetters
from core.lifecycle import Lifecycle
from core.publisher import Publisher
from core.settings import PollerSettings
from core.streams import Stream
from core.times import Window, to_text
from producer.cleaning import Cleaner, Unusable
from producer.erp.client import ErpClient
from producer.proof import Sighting
from producer.reader import Reading, WindowReader

# The last second to read. A function, because any reply may correct the clock that it comes from.
Horizon = Callable[[], int]

log = structlog.get_logger()


class Feed:
    def __init__(
        self,
        stream: Stream,
        settings: PollerSettings,
        erp: ErpClient,
        publisher: Publisher,
        dead_letters: DeadLetters,
        lifecycle: Lifecycle,
    ) -> None:
        self.stream = stream
        self.published = 0
        self._erp = erp
        self._publisher = publisher
        self._dead_letters = dead_letters
        self._lifecycle = lifecycle
        self._cleaner = Cleaner(stream, settings.erp.sid)
        self._reader = WindowReader(erp, stream, settings.of_stream(stream.name), self._cleaner)
        self._extra_fields_reported: set[str] = set()

    def publish_window(self, start: int, horizon: Horizon) -> Reading | None:
        """Publishes the next window from `start`, and returns once the broker has confirmed all of it.

        Returns None when there is nothing up to the horizon.
        """
        while start <= (end := horizon()):
            # The proof holds only for a window that is wholly past.
            self._lifecycle.sleep(end + 1 - self._erp.clock.now())
            reading = self._reader.read(Window(start, end), lambda sighting: self._publish(sighting, start))
            self._publisher.confirm()
            # If not, a reply showed that our clock was ahead, and the window may still grow.
            if reading.window.end <= horizon():
                self._report(reading)
                return reading
        return None

    def publish_range(self, start: int, horizon: Horizon) -> list[Window]:
        """Publishes everything up to the horizon, and returns the windows that it could not prove."""
        unproven = []
        while reading := self.publish_window(start, horizon):
            unproven += reading.unproven
            start = reading.window.end + 1
        return unproven

    def publish_again(self, window: Window) -> list[Window]:
        return self.publish_range(window.start, lambda: window.end)

    def _publish(self, sighting: Sighting, window_start: int) -> None:
        try:
            order = self._cleaner.clean(sighting.record, sighting.fetched_at)
        except Unusable as problem:
            record = json.dumps(sighting.record, ensure_ascii=False).encode(errors="backslashreplace")
            number = self._cleaner.peek(sighting.record, self.stream.number)
            origin = f"the window from {to_text(window_start)}"
            self._dead_letters.set_aside(DeadLetter(self.stream.name, "poller", origin, number, str(problem), record))
        else:
            self._publisher.publish(self.stream.name, str(order.id), order.encode())
            self.published += 1

    def _report(self, reading: Reading) -> None:
        stream_log = log.bind(stream=self.stream.name)
        extra = self._cleaner.extra_counts
        report = stream_log.info if reading.records else stream_log.debug
        counts = {"values_in_extra": extra.total()} if extra else {}
        report("Published a window", window=str(reading.window), orders=reading.records, **counts)
        if new_fields := sorted(extra.keys() - self._extra_fields_reported):
            stream_log.warning("Unknown or unfit values were kept in `extra`", fields=new_fields[:50])
        self._extra_fields_reported.update(extra)
        extra.clear()
        for window in reading.unproven:
            stream_log.warning("Could not prove a window complete", window=str(window))

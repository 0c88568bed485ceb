"""A feed that publishes only what MySQL lacks or holds differently."""

from dataclasses import replace

from core.differences import differences
from core.orders import Order, Version
from core.times import Window, to_second
from producer.feed import Feed
from producer.reader import Reading

_COMPARED_BYTES = 2**19  # of messages at a time


class DifferenceFeed(Feed):
    def _publish(self, wanted: Window) -> Reading:
        waiting: list[Order] = []
        waiting_bytes = 0
        outranked: dict[str, dict[int, Version]] = {}  # by `modified`, then id

        def compare() -> None:
            nonlocal waiting_bytes
            station = self._station
            for order, held in differences(station.database, waiting, station.settings.transfers.min_status):
                if held and held > order.version:
                    outranked.setdefault(order.version.modified, {})[order.id] = held
                else:
                    self._send(order, order.encode())
            waiting.clear()
            waiting_bytes = 0

        def collect(order: Order, message: bytes) -> None:
            nonlocal waiting_bytes
            waiting.append(order)
            waiting_bytes += len(message)
            if waiting_bytes > _COMPARED_BYTES:
                compare()

        reading = self._read(wanted, collect)
        compare()
        for modified, held in outranked.items():
            self._look_again(to_second(modified), held)
        return reading

    def _look_again(self, second: int, held: dict[int, Version]) -> None:
        """MySQL has newer versions of these. If the ERP still shows them here, `modified` went backwards."""

        def outrank(order: Order, _: bytes) -> None:
            if stored := held.get(order.id):
                above = Version(stored.modified, max(stored.fetched_at + 1, order.version.fetched_at))
                self._send(order, replace(order, version=above).encode())

        self._read(Window(second, second), outrank)

"""A feed that publishes only what MySQL lacks or holds differently."""

from core.model.orders import Order, Version
from core.state.differences import differences
from core.times import Window, to_second
from producer.windows.extractor import Extractor
from producer.windows.reader import WindowResult


class DifferenceExtractor(Extractor):
    def _publish(self, wanted: Window) -> WindowResult:
        connections = self._connections
        outranked: dict[str, dict[int, Version]] = {}  # by `modified`, then id

        def compare(orders: list[Order]) -> None:
            for order, held in differences(
                connections.database, orders, connections.settings.min_statuses()[self.stream.name]
            ):
                if held and held > order.version:
                    outranked.setdefault(order.version.modified, {})[order.id] = held
                else:
                    self._send(order, order.encode())

        reading = self._read_in_batches(wanted, compare)
        return reading.with_doubts_of(self._look_again(to_second(at), held) for at, held in outranked.items())

    def _look_again(self, second: int, held: dict[int, Version]) -> WindowResult:
        """MySQL has newer versions of these. If the ERP still shows them here, `modified` went backwards."""

        def outrank(order: Order, _: bytes) -> None:
            if stored := held.get(order.id):
                self._send(order, order.above(stored).encode())

        return self._read(Window(second, second), outrank)

"""An extractor that publishes only the orders that MySQL lacks or holds differently."""

from core.model.orders import Order, Version
from core.state.differences import differences
from core.times import Window, to_second
from producer.windows.extractor import Extractor
from producer.windows.reader import WindowResult


class DifferenceExtractor(Extractor):
    def read_and_send(self, wanted: Window) -> WindowResult:
        connections = self.connections
        outranked: dict[str, dict[int, Version]] = {}  # by `modified`, then id

        def compare(orders: list[Order]) -> None:
            for order, held in differences(
                connections.database, orders, connections.settings.min_statuses()[self.stream.name]
            ):
                if held and held > order.version:
                    outranked.setdefault(order.version.modified, {})[order.id] = held
                else:
                    self.send(order, order.encode())
                    self.on_difference(order, held)

        result = self.read_in_batches(wanted, compare)
        return result.with_doubts_of(self._look_again(to_second(at), held) for at, held in outranked.items())

    def on_difference(self, order: Order, held: Version | None) -> None:
        """Hears of each order that is published, with the version that MySQL holds. This is a hook."""

    def _look_again(self, second: int, held: dict[int, Version]) -> WindowResult:
        """Reads a second again, for orders of which MySQL holds a newer version.

        If the ERP still shows one there, its `modified` went backwards, so it is published above the stored version.
        """

        def outrank(order: Order, _: bytes) -> None:
            if stored := held.get(order.id):
                self.send(order, order.above(stored).encode())
                self.on_difference(order, stored)

        return self.read(Window(second, second), outrank)

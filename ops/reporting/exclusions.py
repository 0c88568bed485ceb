"""Explains which setting keeps an order out of the tables on purpose."""

from core.model.orders import Order
from core.settings.sections import PollerSettings
from core.settings.sources import variable


def excluded_by_filter(settings: PollerSettings, order: Order) -> str | None:
    stream = order.stream
    lists = settings.of_stream(stream.name).filters(stream)
    if not lists or any(order.header.get(name) in codes for name, codes in lists.items()):
        return None
    misses = " and ".join(
        f"its {name} {order.header.get(name)} is not in {variable(stream.name, name)}" for name in lists
    )
    return f"A filter keeps the poller from reading it: {misses}."


def excluded_by_status(settings: PollerSettings, order: Order) -> str | None:
    stream = order.stream
    if order.belongs_in_tables(least := settings.min_statuses()[stream.name]):
        return None
    return (
        f"It is kept out of the tables on purpose: its status {order.header.get(stream.status)} is below "
        f"{variable(stream.name, 'min_status')}, {least}."
    )

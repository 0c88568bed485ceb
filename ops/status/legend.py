"""Explains the words in the tables that `wdtsync status` prints."""

from rich.table import Table

_OF_ORDERS = {
    "Read": "What the ERP showed up to this time has been sent to Kafka.",
    "Swept": "The poller has read up to this time again, to find late orders.",
    "Landed": "What was read up to this time is in MySQL.",
    "Complete": "Every order modified in this range is in MySQL. Use it for reports.",
    "History": "From this time on, you can ask how an order stood in the past.",
    "Audited": "The recent past has all been compared with the ERP since this time.",
    "Dead letter": "A record that could not be stored. It was set aside.",
    "Unproven": "A time window that may lack an order. It will be read again.",
    "Lag": "The number of messages in Kafka that wait for a consumer.",
}
_OF_COPIED_TABLES = {
    "Read": "What the source showed up to this time has been sent to Kafka.",
    **{word: _OF_ORDERS[word] for word in ("Landed", "Lag", "Dead letter")},
}


def legend(*, with_orders: bool) -> Table:
    grid = Table.grid(padding=(0, 1))
    for word, meaning in (_OF_ORDERS if with_orders else _OF_COPIED_TABLES).items():
        grid.add_row(word, meaning, style="dim")
    return grid

"""Fetches orders again by their numbers, and publishes them: `wdtsync resync`."""

from collections.abc import Sequence

from core.errors import Failure
from core.model.orders import Order, Version
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.state import ledger
from core.words import either
from ops.reporting.exclusions import excluded_by_filter, excluded_by_status
from ops.reporting.terminal import say
from producer.cleaning.cleaner import Unusable
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.lookup import likeliest_first, look_up_typed, publish_one
from schemas.declaration import Stream


def resync(
    settings: PollerSettings, lifecycle: Lifecycle, streams: Sequence[Stream], numbers: Sequence[str], *, archive: bool
) -> None:
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    connections.check_setup(streams)
    failed = 0
    for place, number in enumerate(numbers, start=1):
        lifecycle.check()
        title = f"[{place}/{len(numbers)}] {number}" if len(numbers) > 1 else number
        try:
            order = _fetch(connections, streams, number, archive)
            publish_one(connections, order, "resync")
        except Unusable as problem:
            failed += 1
            say(f"{title}: not published, because {problem}.", "red")
        else:
            remarks = filter(None, [excluded_by_filter(settings, order), excluded_by_status(settings, order)])
            say(" ".join([f"{title}: published as modified at {order.modified}.", *remarks]))
    if failed:
        raise Failure(f"{failed} of {len(numbers)} could not be published. The lines above say why.")


def _fetch(connections: Connections, streams: Sequence[Stream], number: str, archive: bool) -> Order:
    def fetch(among: Sequence[Stream]) -> Order:
        if not (found := look_up_typed(connections, among, number, archive=archive)):
            raise Unusable(f"the ERP shows no such {either(stream.number for stream in among)}")
        return found.order

    order = fetch(likeliest_first(streams, number))
    if (held := _stored_version(connections, order)) and held > order.version:
        # Either it was edited just now, or its `modified` went backwards. What the ERP says after this is the latest.
        return fetch([order.stream]).above(held)
    return order


def _stored_version(connections: Connections, order: Order) -> Version | None:
    with connections.database.transaction() as sql:
        entry = ledger.entries(connections.database, sql, order.stream, [order.id]).get(order.id)
    return entry.version if entry else None

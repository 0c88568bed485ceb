"""Builds the mark of an order that the ERP no longer has: the message that sets its `deleted_at`."""

import json
from collections.abc import Callable, Mapping
from operator import itemgetter

from core.model.orders import MARK_KEY, Order, Row, Version
from core.mysql.database import Database
from core.state import ledger
from core.state.differences import Rows, list_and_key, stored_rows
from core.times import to_text
from schemas.declaration import EXTRA, Stream


def mark_for(
    database: Database, stream: Stream, order_id: int, sid: str, *, at: int, hide: Callable[[Row], Row] = dict
) -> Order | None:
    """Returns the stored order as a mark, for the caller to publish.

    `at` is the ERP's time just before the look-up that found nothing, in Unix microseconds. The mark outranks the
    stored version, and a fetch after `at` outranks the mark. There is none if the order has no header row, is marked
    already, or has been fetched since `at`.

    Pass `StoredPrivacy.hide_row` as `hide`: the rows may be older than today's privacy settings.
    """
    with database.snapshot() as sql:
        entry = ledger.entries(database, sql, stream, [order_id]).get(order_id)
        stored = stored_rows(database, sql, stream, [order_id])[order_id]
    if not stored.header or stored.deleted_at or (entry and entry.version.fetched_at >= at):
        return None
    version = Version(entry.version.modified if entry else stored.header[stream.time], at)
    return as_order(stream, sid, version, stored, deleted_at=to_text(at // 10**6), hide=hide)


def as_order(
    stream: Stream,
    sid: str,
    version: Version,
    stored: Rows,
    *,
    deleted_at: str | None,
    hide: Callable[[Row], Row] = dict,
) -> Order:
    """Turns an order's stored rows back into a message."""
    header = hide(stored.header or {})
    if deleted_at:
        header[EXTRA] = header.get(EXTRA, {}) | {MARK_KEY: deleted_at}
    header = _as_in_a_message(header, stream.header_columns)
    lists: dict[str, list[Row]] = {lines.name: [] for lines in stream.lines}
    for line_id, row in stored.lines.items():
        lines, _ = list_and_key(stream, line_id)
        lists[lines.name].append(_as_in_a_message(hide(row), lines.columns))
    for lines in stream.lines:
        lists[lines.name].sort(key=itemgetter(lines.key))
    return Order.digested(stream, sid, version, header, lists.pop(stream.line_list, []), lists)


def _as_in_a_message(row: Row, columns: Mapping[str, str]) -> Row:
    return {
        name: json.dumps(row[name], ensure_ascii=False, sort_keys=True) if sql_type == "json" else row[name]
        for name, sql_type in columns.items()
        if row.get(name) is not None
    }

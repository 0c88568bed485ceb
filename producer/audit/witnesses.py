"""Shows that a look-up could have found an order, by finding another one that is like it.

An ERP that has stopped showing a shop, a warehouse or old orders answers "nothing" just as it does for a deleted order.
So a witness has the suspect's shop. It is also older and has the same status if possible, because an age limit, or an
archive that shows nothing, would then hide it too.
"""

from typing import Any

from core.state.vanished import Suspect
from core.times import to_second, to_text
from producer.cleaning.cleaner import Unusable
from producer.connections import Connections
from producer.lookup import look_up
from schemas.declaration import Stream

_CANDIDATES = 3
_SAME_AGE = 86400  # seconds
_FURTHEST_BACK = 30 * 86400  # for an order of the same status; the search reads each order on the way
_FEW_OLDEST = 4

Row = dict[str, Any]


class Witnesses:
    """Remembers each look-up, so one object serves one batch of suspects."""

    def __init__(self, connections: Connections, stream: Stream) -> None:
        self._connections = connections
        self._stream = stream
        self._columns = [*filter(None, [stream.number, stream.time, stream.status]), *stream.references]
        self._found: list[Row] = []
        self._missed: set[str] = set()

    def doubt_about(self, suspect: Suspect) -> str:
        """Says why a look-up of this order may have found nothing though it exists, or returns nothing."""
        stream = self._stream
        # The first reference, the shop, is what permissions are known to go by, so it cannot do without a witness.
        first, *others = [*stream.references] or [""]
        for order in self._select(f"{stream.key} = %s", suspect.order_id):
            if not self._has_witness(suspect, order, first, strict=not suspect.merged_into):
                return _no_witness(order, first)
            for column in (name for name in others if order[name] is not None):
                has_others = self._select(f"{self._others(suspect, column)} LIMIT 1", order[column])
                if has_others and not self._has_witness(suspect, order, column, strict=False):
                    return _no_witness(order, column)
        return ""

    def _has_witness(self, suspect: Suspect, order: Row, column: str, *, strict: bool) -> bool:
        """Looks for a witness with the order's value in this column. Only with `strict` do age and status matter."""
        time, status = self._stream.time, self._stream.status
        for witness in (one for one in self._found if one.get(column) == order.get(column)):
            is_a_little_older = 0 <= suspect.modified - to_second(witness[time]) <= _SAME_AGE
            if not strict or (is_a_little_older and witness.get(status) == order.get(status)):
                return True
        candidates = self._candidates(suspect, order, column, strict=strict)
        # One with the same shop and warehouse serves for both.
        candidates.sort(key=lambda one: sum(one[name] != order[name] for name in self._stream.references))
        return any(map(self._is_found, candidates))

    def _candidates(self, suspect: Suspect, order: Row, column: str, *, strict: bool) -> list[Row]:
        stream, table = self._stream, self._connections.database.table("sync_vanished")
        time, value, at = stream.time, order.get(column), to_text(suspect.modified)
        alike = self._others(suspect, column)
        if strict and (status := order.get(stream.status)) is not None:
            first, last = (to_text(suspect.modified + seconds) for seconds in (-_FURTHEST_BACK, _SAME_AGE))
            same_status = f"{alike} AND {stream.status} = {status:d} AND {time} BETWEEN '{first}' AND '{last}'"
            alike = same_status if self._select(f"{same_status} AND deleted_at IS NULL LIMIT 1", value) else alike
        usable = (
            f"{alike} AND deleted_at IS NULL AND NOT EXISTS (SELECT 1 FROM {table} v "
            f"WHERE v.stream = '{stream.name}' AND v.order_id = t.{stream.key} AND v.state <> 'found')"
        )
        if older := self._select(f"{usable} AND {time} <= %s ORDER BY {time} DESC LIMIT {_CANDIDATES}", value, at):
            return older

        def is_near(newer: Row) -> bool:
            """Says whether it may vouch for one of the very oldest. A long run of missing ones is an age limit."""
            before_it = self._select(f"{alike} AND {time} < %s LIMIT {_FEW_OLDEST}", value, newer[time])
            return len(before_it) < _FEW_OLDEST and to_second(newer[time]) - suspect.modified <= _SAME_AGE

        newer = self._select(f"{usable} AND {time} > %s ORDER BY {time} LIMIT {_CANDIDATES}", value, at)
        return [one for one in newer if not strict or is_near(one)]

    def _others(self, suspect: Suspect, column: str) -> str:
        """Returns the condition for other orders that can be looked up. Its one parameter is the column's value."""
        stream = self._stream
        return f"{stream.number} IS NOT NULL AND {stream.key} <> {suspect.order_id:d} AND {column or 'NULL'} <=> %s"

    def _is_found(self, candidate: Row) -> bool:
        number = candidate[self._stream.number]
        if candidate in self._found or number in self._missed:
            return candidate in self._found
        try:
            is_found = look_up(self._connections, [self._stream], number) is not None
        except Unusable:
            is_found = True
        if is_found:
            self._found.append(candidate)
        else:
            self._missed.add(number)
        return is_found

    def _select(self, where: str, *values: object) -> list[Row]:
        database = self._connections.database
        with database.transaction() as sql:
            sql.execute(
                f"SELECT {', '.join(self._columns)} FROM {database.table(self._stream.table)} t WHERE {where}", values
            )
            return [dict(zip(self._columns, row, strict=True)) for row in sql.fetchall()]


def _no_witness(order: Row, column: str) -> str:
    like = f" with the {column} {order[column]}" if order.get(column) is not None else ""
    return f"No similar order{like} can be found either, so the ERP may only be hiding it."

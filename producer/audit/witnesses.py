"""Shows that a look-up could have found an order, by finding another one that is like it.

An ERP that has stopped showing a shop, a warehouse or old orders answers "nothing" just as it does for a deleted order.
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

Row = dict[str, Any]


class Witnesses:
    """Remembers each look-up, so one object serves one batch of suspects."""

    def __init__(self, connections: Connections, stream: Stream) -> None:
        self._connections = connections
        self._stream = stream
        self._columns = [stream.number, stream.time, *stream.references]
        self._found: list[Row] = []
        self._missed: set[str] = set()

    def doubt_about(self, suspect: Suspect) -> str:
        """Says why a look-up of this order may have found nothing though it exists, or returns nothing."""
        stream = self._stream
        for order in self._select(f"{stream.key} = %s", suspect.order_id):
            columns = [name for name in stream.references if order[name] is not None]
            for place, column in enumerate(columns or [""]):
                if any(self._vouches(witness, order, column) for witness in self._found):
                    continue
                candidates = self._candidates(suspect, order, columns, column)
                # The first column, the shop, is what permissions are known to go by, so it cannot do without one.
                if not (any(map(self._is_found, candidates)) or (place and not candidates)):
                    like = f" with the {column} {order[column]}" if column else ""
                    return f"A look-up finds no other order{like} either, so it shows nothing."
        return ""

    def _vouches(self, witness: Row, order: Row, column: str) -> bool:
        older_by = to_second(order[self._stream.time]) - to_second(witness[self._stream.time])
        return 0 <= older_by <= _SAME_AGE and witness.get(column) == order.get(column)

    def _candidates(self, suspect: Suspect, order: Row, columns: list[str], column: str) -> list[Row]:
        """Returns the nearest orders with the same value, the older ones first: an age limit would hide them too."""
        stream, table = self._stream, self._connections.database.table("sync_vanished")
        others = (
            f"deleted_at IS NULL AND {stream.number} IS NOT NULL AND {stream.key} <> {suspect.order_id:d} "
            f"AND {column or 'NULL'} <=> %s"
        )
        unsuspected = (
            f"NOT EXISTS (SELECT 1 FROM {table} v WHERE v.stream = '{stream.name}' AND v.order_id = t.{stream.key} "
            "AND v.state <> 'found')"
        )
        found: list[Row] = []
        for side in (f"<= %s ORDER BY {stream.time} DESC", f"> %s ORDER BY {stream.time}"):
            where = f"{others} AND {unsuspected} AND {stream.time} {side} LIMIT {_CANDIDATES - len(found)}"
            found += self._select(where, order.get(column), to_text(suspect.modified))
        # If all the others are suspects too, that is no reason to do without a witness.
        found = found or self._select(f"{others} LIMIT 1", order.get(column))
        return sorted(found, key=lambda one: sum(one[name] != order[name] for name in columns))  # one may serve for all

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

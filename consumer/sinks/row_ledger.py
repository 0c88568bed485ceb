"""Keeps the newest version of each row of a large table, so that an older message never overwrites it.

A row's version is the greatest that either of two tables gives it. `sync_row_ledger` has an entry for one key.
`sync_row_list` has an entry for many keys that were inserted together and in order, as in a download, and costs MySQL
almost nothing to write.
"""

import hashlib
import json
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.mysql.upsert import literals, overwrite, row_literals, upsert

_LONGEST_KEY = 200
_FEWEST_IN_A_LIST = 100
_MOST_IN_A_LIST = 2000


def ledger_key(key: str) -> str:
    """Returns the key as it is stored, which is a hash if it is long."""
    is_short = 4 * len(key) <= _LONGEST_KEY or len(key.encode()) <= _LONGEST_KEY
    return key if is_short else hashlib.blake2b(key.encode()).hexdigest()


class RowLedger:
    """One stream's versions, inside a transaction that has locked out other writers of that stream."""

    def __init__(self, database: Database, sql: Cursor, stream: str) -> None:
        self._sql, self._stream = sql, stream
        self._entries, self._lists = database.table("sync_row_ledger"), database.table("sync_row_list")

    def outdated(self, versions: Mapping[str, int]) -> set[str]:
        """Returns the keys for which a greater version than the one given has been written."""
        if not versions:
            return set()
        sql, wanted = self._sql, {ledger_key(key): key for key in versions}
        sql.execute(
            f"SELECT row_key, version FROM {self._entries} WHERE stream = %s AND row_key IN %s",
            [self._stream, list(wanted)],
        )
        held = [(stored.decode(), version) for stored, version in sql.fetchall()]
        sql.execute(
            f"SELECT id, first_key, last_key, version FROM {self._lists} "
            "WHERE stream = %s AND last_key >= %s AND first_key <= %s AND version > %s",
            [self._stream, min(wanted), max(wanted), min(versions.values())],
        )
        in_order = sorted(wanted)
        for number, first, last, version in sql.fetchall():
            if bisect_left(in_order, first.decode()) < bisect_right(in_order, last.decode()):
                sql.execute(f"SELECT row_keys FROM {self._lists} WHERE id = %s", [number])
                held += [(stored, version) for stored in wanted.keys() & json.loads(sql.fetchall()[0][0])]
        return {wanted[stored] for stored, version in held if version > versions[wanted[stored]]}

    def record(self, versions: Sequence[tuple[str, int]], *, are_new: bool) -> None:
        """Records keys with their versions. Only new rows are listed, so that the lists grow only with the table."""
        singles: list[bytes] = []
        for version, run in groupby(versions, key=itemgetter(1)):
            keys = [ledger_key(key) for key, _ in run]
            for start in range(0, len(keys), _MOST_IN_A_LIST):
                some = keys[start : start + _MOST_IN_A_LIST]
                # Keys in order have a narrow range, so few lists must be opened to look one up.
                if are_new and len(some) >= _FEWEST_IN_A_LIST and some == sorted(some):
                    self._add_list(some, version)
                else:
                    stream = literals([self._stream])
                    singles += [b"%b,%b,%d" % (stream, row_literals([key]), version) for key in some]
        upsert(self._sql, self._entries, ["stream", "row_key", "version"], singles, overwrite(["version"]))

    def _add_list(self, keys: Sequence[str], version: int) -> None:
        self._sql.execute(
            f"INSERT INTO {self._lists} (stream, first_key, last_key, version, row_keys) VALUES (%s, %s, %s, %s, %s)",
            [self._stream, keys[0], keys[-1], version, json.dumps(keys, ensure_ascii=False, separators=(",", ":"))],
        )

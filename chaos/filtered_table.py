"""Keeps editing a table that has Unix times, two companies and deletions, of which one company's rows are copied."""

from random import Random

from pymysql.cursors import DictCursor

from sandbox.master_data import SOURCE

NAME = "customers"
_ROWS = 3000
_OURS = "company = 1"
_RECONCILE_SECONDS = 4


def settings(source_url: str, overlap: int) -> dict[str, str]:
    keys = {"SOURCE": source_url, "UPDATED": "updated", "WHERE": _OURS, "RENAME": "name=title"}
    keys |= {"OVERLAP": str(overlap), "RECONCILE": str(_RECONCILE_SECONDS)}
    return {f"WDTSYNC_TABLES_{NAME.upper()}_{key}": value for key, value in keys.items()}


def create(sql: DictCursor) -> None:
    sql.execute(
        f"CREATE TABLE {SOURCE}.{NAME} (id INT PRIMARY KEY, company INT NOT NULL, name VARCHAR(40), "
        "updated INT NOT NULL, KEY (updated)) CHARSET utf8mb4"
    )
    rows = [(number, 1 + number % 2, f"客户 {number}", 1_700_000_000 + number) for number in range(_ROWS)]
    sql.executemany(f"INSERT INTO {SOURCE}.{NAME} VALUES (%s, %s, %s, %s)", rows)


def edit(sql: DictCursor, rng: Random) -> dict[str, int]:
    """Makes each kind of change once, and returns how many rows each has touched."""
    table, name = f"{SOURCE}.{NAME}", f"客户 {rng.getrandbits(32)}"
    saved, moved, deleted, silent = (rng.randrange(_ROWS) for _ in range(4))
    sql.execute(f"REPLACE INTO {table} VALUES (%s, %s, %s, UNIX_TIMESTAMP())", [saved, rng.randint(1, 2), name])
    return {
        "Rows that left or joined the filter": sql.execute(
            f"UPDATE {table} SET company = 3 - company, updated = UNIX_TIMESTAMP() WHERE id = {moved}"
        ),
        "Rows deleted from the filtered table": sql.execute(f"DELETE FROM {table} WHERE id = {deleted}"),
        "Rows changed without a new time": sql.execute(f"UPDATE {table} SET name = %s WHERE id = {silent}", [name]),
    }


def differing_rows(sql: DictCursor) -> int:
    """Counts the rows that only one side has. A row that differs counts on both sides."""
    sql.execute(f"SELECT id, company, name AS title, updated FROM {SOURCE}.{NAME} WHERE {_OURS}")
    wanted = {tuple(row.values()) for row in sql.fetchall()}
    sql.execute(f"SELECT id, company, title, updated FROM {NAME}")
    return len(wanted ^ {tuple(row.values()) for row in sql.fetchall()})

"""Fills the dictionary of labels for the ERP's codes, and finds the codes that have landed without a label."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.model.orders import Row
from core.mysql.database import Database
from core.mysql.upsert import literals, upsert
from schemas.declaration import AvroField

_MOST_LISTED = 200
_MASK_BITS = 63


class Code(NamedTuple):
    field: str
    code: int


def fill(database: Database, sql: Cursor, labels: Iterable[dict[str, str]]) -> None:
    """Writes the labels that wdtsync ships. A label that the user has changed stays as it is."""
    updates = [
        f"{label} = IF({label} COLLATE utf8mb4_bin <=> {shipped}, VALUES({label}), {label}), "
        f"{shipped} = VALUES({shipped})"
        for label, shipped in (("label_zh", "shipped_zh"), ("label_en", "shipped_en"))
    ]
    columns = ["field", "code", "label_zh", "label_en", "shipped_zh", "shipped_en"]
    rows = [literals([row["field"], row["code"], *2 * (row["label_zh"], row["label_en"])]) for row in labels]
    upsert(sql, database.table("code"), columns, rows, updates, key=["field", "code"])


def used_in(fields: Iterable[AvroField], rows: Sequence[Row]) -> set[Code]:
    """Leaves out 0, which the ERP sends for any code that is not set."""
    used = set()
    for name, field in ((field["name"], field["codes"]) for field in fields if "codes" in field):
        values = {value for row in rows if (value := row.get(name))}
        if field.endswith(":bit"):
            values = {1 << bit for mask in values for bit in range(_MASK_BITS) if mask >> bit & 1}
        used |= {Code(field, value) for value in values}
    return used


def note_seen(database: Database, sql: Cursor, codes: set[Code]) -> None:
    """Records that these codes were used, so that `status` finds the unknown ones without scanning the orders."""
    if not codes:
        return
    table = database.table("sync_seen_code")
    # Asked first, since an insert would lock even the rows that exist.
    sql.execute(f"SELECT field, code FROM {table} WHERE (field, code) IN %s", [[tuple(code) for code in codes]])
    new = codes - {Code(*row) for row in sql.fetchall()}
    sql.executemany(f"INSERT IGNORE INTO {table} (field, code) VALUES (%s, %s)", sorted(new))


def unknown(database: Database, sql: Cursor) -> list[Code]:
    sql.execute(
        f"SELECT field, code FROM {database.table('sync_seen_code')} seen WHERE NOT EXISTS (SELECT 1 FROM "
        f"{database.table('code')} WHERE field = seen.field AND code_number = seen.code) ORDER BY 1, 2 LIMIT %s",
        [_MOST_LISTED],
    )
    return [Code(*row) for row in sql.fetchall()]

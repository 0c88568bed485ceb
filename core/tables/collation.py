"""Names and checks the collation that keeps text keys apart when they differ by case, accents or trailing spaces."""

from pymysql.cursors import Cursor

from core.errors import SettingsError
from core.tables.layout import Layout
from core.tables.types import TEXTS, base

EXACT = "utf8mb4_0900_bin"


def text_keys(layout: Layout) -> list[str]:
    return [name for name in layout.key if base(layout.types[name]) in (*TEXTS, "varchar", "char")]


def require_exact(sql: Cursor, stream: str, layout: Layout) -> None:
    """Refuses a text key on a server that lacks the collation. Every older collation ignores trailing spaces."""
    names = text_keys(layout)
    if names and not sql.execute("SELECT 1 FROM information_schema.collations WHERE collation_name = %s", [EXACT]):
        raise SettingsError(
            f"[tables.{stream}] has text in its key ({', '.join(names)}), which needs the collation {EXACT} of "
            "MySQL 8.0.17 or later. Upgrade the server at WDTSYNC_MYSQL_URL, or choose a `key` of numbers."
        )

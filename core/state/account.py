"""Ties a set of tables to one ERP account, because different accounts use the same ids."""

from pymysql.cursors import Cursor

from core.errors import SettingsError
from core.mysql.database import Database


def tied_account(database: Database, sql: Cursor) -> str | None:
    sql.execute(f"SELECT sid FROM {database.table('sync_account')}")
    return next((sid for (sid,) in sql.fetchall()), None)


def check_account(database: Database, sql: Cursor, sid: str) -> bool:
    """Refuses a second account. Returns whether the tables are already tied to this one."""
    tied = tied_account(database, sql)
    if tied not in (None, sid):
        raise SettingsError(
            f"The tables in MySQL at {database.address} hold ERP account {tied!r}, but WDTSYNC_ERP_SID of the "
            f"poller is {sid!r}. Put a second account under [accounts.NAME.erp], or give it its own "
            "WDTSYNC_MYSQL_URL, WDTSYNC_KAFKA_TOPIC_PREFIX and WDTSYNC_KAFKA_GROUP."
        )
    return tied is not None


def claim_account(database: Database, sql: Cursor, sid: str) -> None:
    """Ties the tables to this account. Call it only once the ERP has accepted `sid`, so that no typo is stored."""
    if not check_account(database, sql, sid):
        sql.execute(f"INSERT IGNORE INTO {database.table('sync_account')} (slot, sid) VALUES (1, %s)", [sid])
        check_account(database, sql, sid)  # another process may have come first

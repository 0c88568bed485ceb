"""Refuses to publish clear values by oversight, since Kafka and history would keep them, and names a changed key."""

import structlog
from pymysql.cursors import Cursor

from core.errors import SettingsError
from core.mysql.database import Database
from core.settings.privacy import PrivacySettings
from core.state import privacy_key

log = structlog.get_logger()


def check_privacy(database: Database, sql: Cursor, settings: PrivacySettings) -> None:
    table = database.table("sync_privacy")
    hidden_before = sql.execute(f"SELECT 1 FROM {table}")
    if settings.hidden_fields(edition=database.edition):
        if not hidden_before:
            sql.execute(f"INSERT IGNORE INTO {table} (slot) VALUES (1)")
    elif (hidden_before or settings.key) and "mode" not in settings.model_fields_set:
        sign = "Personal data has been hidden in these tables" if hidden_before else "WDTSYNC_PRIVACY_KEY is set"
        raise SettingsError(
            f"{sign}, but WDTSYNC_PRIVACY_MODE is not set. Give this command the poller's privacy settings, "
            "or set it to keep to store clear values."
        )
    privacy_key.note_use(database, sql, settings)
    if changed_at := privacy_key.changed_at(database, sql):
        log.warning(privacy_key.describe(changed_at))

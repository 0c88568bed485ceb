"""Notices that the privacy key has changed, without keeping anything from which it could be worked out."""

import hashlib
import secrets

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.settings.privacy import PrivacySettings
from core.times import to_second, to_text
from schemas.editions import EDITIONS


def describe(changed_at: int) -> str:
    return (
        f"WDTSYNC_PRIVACY_KEY changed at {to_text(changed_at)}, so a buyer's new hashes do not match the old ones. "
        "Give every program the key that you mean to keep, and then run `wdtsync confirm-key`."
    )


def note_use(database: Database, sql: Cursor, settings: PrivacySettings) -> None:
    """Stores a fingerprint of the key in use, and notes the time if it differs from the last one."""
    if not (key := _key_in_use(settings)):
        return
    table = database.table("sync_privacy_key")
    while not (stored := _stored(database, sql)):
        salt = secrets.token_hex(16)
        sql.execute(
            f"INSERT IGNORE INTO {table} (slot, salt, fingerprint) VALUES (1, %s, %s)", [salt, _fingerprint(key, salt)]
        )
    if (ours := _fingerprint(key, stored[0])) != stored[1]:
        sql.execute(f"UPDATE {table} SET fingerprint = %s, changed_at = COALESCE(changed_at, NOW())", [ours])


def differs(database: Database, sql: Cursor, settings: PrivacySettings) -> bool:
    """Returns whether these settings would hash with another key than the last one used."""
    key, stored = _key_in_use(settings), _stored(database, sql)
    return bool(key and stored and _fingerprint(key, stored[0]) != stored[1])


def changed_at(database: Database, sql: Cursor) -> int | None:
    """Returns when a change of key was first noticed, or None if there is no change to confirm."""
    sql.execute(f"SELECT changed_at FROM {database.table('sync_privacy_key')} WHERE changed_at IS NOT NULL")
    return next((to_second(moment) for (moment,) in sql.fetchall()), None)


def confirm(database: Database) -> bool:
    """Accepts the last key used. Returns whether there was a change to confirm."""
    with database.transaction() as sql:
        table = database.table("sync_privacy_key")
        return bool(sql.execute(f"UPDATE {table} SET changed_at = NULL WHERE changed_at IS NOT NULL"))


def _key_in_use(settings: PrivacySettings) -> str | None:
    hashes = any("hash" in settings.hidden_fields(edition=one).values() for one in EDITIONS.values())
    return settings.key.get_secret_value() if settings.key and hashes else None


def _stored(database: Database, sql: Cursor) -> tuple[str, str] | None:
    sql.execute(f"SELECT salt, fingerprint FROM {database.table('sync_privacy_key')}")
    return next(((salt, fingerprint) for salt, fingerprint in sql.fetchall()), None)


def _fingerprint(key: str, salt: str) -> str:
    """Returns a salted, slow hash of the key.

    It is so short that countless keys share it, so it helps a guesser less than any hashed field does.
    """
    return hashlib.scrypt(key.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=4).hex()

"""Sorts MySQL's errors by what the caller does next: wait, set a row aside, or stop and tell the user."""

import re
import ssl

import pymysql
from pymysql.constants import CR, ER

from core.errors import Failure, SettingsError, Unavailable

_TLS_REQUIRED = 3159
_STATEMENT_LOGGING = 1665
ROW_LOGGING_REMEDY = "Set the server's binlog_format to ROW (or MIXED), then restart wdtsync."
_USERS_CODE_REMEDY = "Fix or drop the trigger or view that causes it."
_LASTING_REMEDY = "Waiting cannot fix this. Check the triggers and views on wdtsync's tables, and run `wdtsync doctor`."

# These errors pass by themselves. A program waits after one of MySQL's own errors only if it is listed here.
_OUTAGE_STATES = ("08", "40", "70")  # SQL's classes for connections, rolled-back transactions and interruptions
_OUTAGES = {
    *(ER.SERVER_SHUTDOWN, 1077, 1079, ER.QUERY_INTERRUPTED, 1927, 3024, 3032, 3168, 3169, 4031),  # stopped or killed
    *(ER.OPEN_AS_READONLY, 1223, ER.OPTION_PREVENTS_STATEMENT, 1792, 1836, 1874),  # read-only, as in a failover
    *(ER.ERROR_DURING_COMMIT, ER.ERROR_DURING_ROLLBACK, 1598, 3100, 3101, 3796),  # replication refused the commit
    *(ER.CANT_CREATE_FILE, ER.CANT_CREATE_TABLE, ER.CANT_OPEN_FILE, ER.DISK_FULL, ER.RECORD_FILE_FULL, 3675),  # disks
    *(ER.ERROR_ON_READ, ER.ERROR_ON_WRITE, ER.GET_ERRNO, 1812, 1814),  # likewise
    *(ER.OUTOFMEMORY, ER.OUT_OF_RESOURCES, ER.CANT_CREATE_THREAD, ER.LOCK_TABLE_FULL, 4081, 4082),  # memory
    *(ER.CON_COUNT_ERROR, ER.HOST_IS_BLOCKED, ER.TOO_MANY_USER_CONNECTIONS, ER.USER_LIMIT_REACHED, 1637),  # crowding
    *(ER.CANT_LOCK, ER.CHECKREAD, ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK, 1689, 3058, 3572),  # locks
    *(3797, 3798, 3799),  # the replication group is changing
    *(1296, 1297, 1878, 1881, 3044, 3185),  # the storage engine lacks room, memory or its keys, or is recovering
    *(1412, 1615, 1684),  # someone is changing the table
    ER.UNKNOWN_ERROR,  # what many proxies say when they have no server
}
# These codes come from the operating system, the client, proxies and managed editions, such as ProxySQL's 9001.
_OUTAGE_RANGES = (range(1000), range(2000, 3000), range(7000, 2**16))
# Where an error's text names a table or column.
_NAMED = re.compile(r"(?:^Table|^Unknown column|for table) '(?:[^']*\.)?([^'.]+)'")

_REMEDIES = {
    ER.BAD_DB_ERROR: "Correct the database's name, or run `wdtsync init` to create the database.",
    ER.NO_SUCH_TABLE: "Run `wdtsync init`, or restore the table if it was dropped.",
    CR.CR_SSL_CONNECTION_ERROR: "Check WDTSYNC_MYSQL_SSL_CA and WDTSYNC_MYSQL_SSL_MODE, and that the server has TLS.",
    ER.ACCESS_DENIED_ERROR: (
        "Check the user and the password. In a URL, %XX is decoded; WDTSYNC_MYSQL_PASSWORD is taken as typed."
    ),
    _TLS_REQUIRED: "The server requires TLS. Remove WDTSYNC_MYSQL_SSL_MODE=disabled.",
    ER.BAD_FIELD_ERROR: "Restore the column.",
    ER.NO_DEFAULT_FOR_FIELD: "Give the added column a default, or let it be NULL.",
    ER.TABLEACCESS_DENIED_ERROR: "Grant this right to the user in WDTSYNC_MYSQL_URL.",
    ER.COLUMNACCESS_DENIED_ERROR: "Grant this right to the user in WDTSYNC_MYSQL_URL.",
    _STATEMENT_LOGGING: ROW_LOGGING_REMEDY,
    ER.VIEW_INVALID: f"{_USERS_CODE_REMEDY} If you have dropped a column of your own, run `wdtsync init`.",
    1442: _USERS_CODE_REMEDY,  # a trigger that writes to its own table
    1449: _USERS_CODE_REMEDY,  # its definer is gone
}
# SQL's classes for no row, an unforeseen CASE, bad data, broken constraints and a trigger's SIGNAL.
_VALUE_STATES = ("02", "20", "22", "23", "45")
_VALUE_ERRORS = {
    ER.BAD_NULL_ERROR: "a NULL in a NOT NULL column",
    ER.DUP_ENTRY: "a duplicate in a unique index",
    ER.TOO_BIG_ROWSIZE: "a row that is too large",
    ER.WARN_DATA_OUT_OF_RANGE: "a number out of range",
    ER.WARN_DATA_TRUNCATED: "a value that would be cut",
    ER.TRUNCATED_WRONG_VALUE: "a malformed time or number",
    ER.TRUNCATED_WRONG_VALUE_FOR_FIELD: "a value of the wrong type",
    ER.DATA_TOO_LONG: "a value that is too long",
    ER.ROW_IS_REFERENCED_2: "a row that a foreign key refers to",
    ER.NO_REFERENCED_ROW_2: "a row that fails a foreign key",
    ER.DIVISION_BY_ZERO: "a row that makes a division by zero",
    ER.WRONG_VALUE_FOR_TYPE: "a value that a function cannot take",
    ER.TOO_MANY_ROWS: "a row for which a trigger found several",
    ER.SUBQUERY_NO_1_ROW: "a row for which a trigger's subquery found several",
    ER.NET_PACKET_TOO_LARGE: "a row that is above a proxy's packet limit",
    ER.TRANS_CACHE_FULL: "a write that is above max_binlog_cache_size",
    ER.INVALID_CHARACTER_STRING: "text that is not valid in its character set",
    1525: "a malformed time",
    1526: "a row that fits no partition",
    1644: "a row that a trigger refused",
    3140: "malformed JSON",
    3157: "JSON nested too deeply",
    3231: "a write that is above the replication group's limit",
    3751: "a value that a functional index would cut",
    3819: "a row that fails a CHECK constraint",
    3854: "text that the column's character set lacks",
}


class Rejected(Failure):
    """MySQL will never take one of the rows, however long we wait."""


class NoDatabase(SettingsError):
    """The server has no database of that name."""


class TriggerError(pymysql.OperationalError):
    """An error about a table or column that our statement does not name, so it comes from a trigger."""


# What each error means at the start. Once the settings have worked, the cause may be a restore or a locked, full
# server, so the program waits.
_SETUP_ERRORS: dict[int, type[Failure]] = {
    ER.BAD_DB_ERROR: NoDatabase,
    CR.CR_SSL_CONNECTION_ERROR: SettingsError,
    _TLS_REQUIRED: SettingsError,
    ER.WRONG_DB_NAME: SettingsError,
    ER.ACCESS_DENIED_ERROR: SettingsError,
    ER.DBACCESS_DENIED_ERROR: SettingsError,
    ER.HOST_NOT_PRIVILEGED: SettingsError,
    ER.TABLEACCESS_DENIED_ERROR: Failure,
    ER.COLUMNACCESS_DENIED_ERROR: Failure,
    ER.SPECIFIC_ACCESS_DENIED_ERROR: Failure,
    **dict.fromkeys((1820, 1862, 3118, 3955), Failure),  # an expired password, or a locked account
    ER.NO_SUCH_TABLE: Unavailable,
    ER.BAD_FIELD_ERROR: Unavailable,
    ER.NO_DEFAULT_FOR_FIELD: Unavailable,
}


def meaning(error: pymysql.Error, *, has_worked: bool = True) -> type[Failure]:
    """Returns the kind of error: `Rejected` is one row's fault, `Unavailable` may pass, and others need a person."""
    code, state = _code_and_text(error)[0], getattr(error, "sqlstate", None) or ""
    if isinstance(error, TriggerError):
        return Failure
    # An ambiguous column is bad SQL, though MySQL files it under broken constraints.
    if code in _VALUE_ERRORS or (state.startswith(_VALUE_STATES) and code != ER.NON_UNIQ_ERROR):
        return Rejected
    if code in _SETUP_ERRORS:
        return Unavailable if has_worked else _SETUP_ERRORS[code]
    if code in _OUTAGES or state.startswith(_OUTAGE_STATES):
        return Unavailable
    is_bad_sql = isinstance(error, pymysql.ProgrammingError) or state.startswith("42")
    return Unavailable if not is_bad_sql and any(code in codes for codes in _OUTAGE_RANGES) else Failure


def describe(error: pymysql.Error) -> str:
    """Returns the cause and the remedy. It leaves out the values that MySQL quotes: they may be a buyer's details."""
    code, text = _code_and_text(error)
    kind = meaning(error)
    if kind is Rejected:
        if index := code in (ER.DUP_ENTRY, 1586) and re.search(r"for key '([^']*)'$", text):
            remedy = "replace that index with one that is not unique"
            return f"MySQL refused a duplicate in the unique index {index[1]} (error {code}); {remedy}"
        return f"MySQL refused {_VALUE_ERRORS.get(code, 'a value')} (error {code})"
    if code not in _REMEDIES | _SETUP_ERRORS and code != CR.CR_CONN_HOST_ERROR:
        text = re.sub(r"(?s)(?<!\w)'.*", "…", text)
    remedy = _REMEDIES.get(code, _LASTING_REMEDY if kind is Failure else "")
    return f"{text} (error {code}). {_USERS_CODE_REMEDY if isinstance(error, TriggerError) else remedy}".strip()


def _code_and_text(error: pymysql.Error) -> tuple[int, str]:
    if isinstance(untrusted := getattr(error, "original_exception", None), ssl.SSLCertVerificationError):
        return CR.CR_SSL_CONNECTION_ERROR, f"its certificate failed the check: {untrusted.verify_message}"
    return (error.args[0], str(error.args[1])) if len(error.args) == 2 else (0, str(error))


def comes_from_a_trigger(error: pymysql.Error, statement: str | bytes) -> bool:
    """Returns whether a write failed on a table or column that its statement does not name."""
    code, text = _code_and_text(error)
    if code not in _SETUP_ERRORS or not (named := _NAMED.search(text)):
        return False
    sent = statement if isinstance(statement, str) else statement.decode(errors="replace")
    is_write = sent.startswith(("INSERT", "UPDATE", "DELETE"))
    return is_write and not re.search(rf"(?i)(?<!\w){re.escape(named[1])}(?!\w)", sent)

"""Accepts the unproven windows of a range as they are, and records who did so and why."""

import getpass
import socket
from collections.abc import Sequence

from core.errors import Failure, SettingsError
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.state import unproven
from core.times import LAST_SECOND, Window
from core.words import counted
from ops.options import Period
from ops.reporting.terminal import say
from schemas.declaration import Stream


def accept(database: Database, streams: Sequence[Stream], period: Period, *, by: str | None, reason: str) -> None:
    require_current(database, streams)
    wanted = Window(period.since.second, period.until.second if period.until else LAST_SECOND)
    by = (by or "").strip() or _this_user()
    with database.transaction() as sql:
        accepted = {one.name: unproven.accept(database, sql, one.name, wanted, by=by, reason=reason) for one in streams}
        left = [row for one in streams for row in unproven.read(database, sql, one.name)]
    if not any(accepted.values()):
        elsewhere = f" One outside it is {left[0].stream} {left[0].window}." if left else ""
        raise Failure(f"No window in that range is unproven, so nothing was accepted.{elsewhere}")
    for stream, rows in accepted.items():
        if rows:
            say(f"Accepted {counted(len(rows), 'unproven window')} of {stream}, in the name of {by}.")
    if left:
        say(f"Outside that range, {counted(len(left), 'window is', 'windows are')} still unproven.")


def _this_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # as in a container whose user has no name
        raise SettingsError("This user has no name. Say who accepts the range with --by NAME.") from None

"""Plants bugs in a copy of the source, to see that the campaign notices them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from chaos.faults import Fault, group, permissions, programs, records, servers
from chaos.plan import SOURCE

CLEAN = "clean"
_PACKAGES = ("schemas", "core", "producer", "consumer", "ops")


@dataclass(frozen=True)
class Patch:
    file: str
    old: str
    new: str

    def apply(self, root: Path) -> None:
        path = root / self.file
        text = path.read_text("utf-8")
        if text.count(self.old) != 1:
            raise LookupError(f"{self.file} no longer has exactly one {self.old!r}. Update {__name__}.")
        path.write_text(text.replace(self.old, self.new), "utf-8")


@dataclass(frozen=True)
class Bug:
    patch: Patch
    exposed_by: tuple[Fault, ...]
    needs_sweep: bool = False
    also: tuple[Patch, ...] = ()  # for a bug that is in more than one place


# The automatic rewind would read again what a premature offset skipped, and its guard would refuse to go on.
_NO_REWIND = (
    Patch("consumer/offsets/rewinds.py", "if reading_at.get(partition, 0) > offset}", "if False}"),
    Patch("consumer/offsets/stored_offsets.py", "if not stored or stored.next_offset < start:", "if not stored:"),
)

BUGS = {
    "offsets-before-mysql": Bug(
        Patch(
            "consumer/member.py",
            "        self._writing = _Write(messages, ",
            "        self._group_offsets.next_offsets |= {one.partition: one.offset + 1 for one in messages}\n"
            "        self._group_offsets.commit()\n"
            "        self._writing = _Write(messages, ",
        ),
        (programs.kill_consumer_before_its_commit,),
    ),
    "cursor-before-delivery": Bug(
        Patch("producer/checkpoint.py", "self._publisher.confirm()", "{}"),
        (servers.kill_broker_then_poller,),
    ),
    "no-version-check": Bug(
        Patch("core/state/ledger.py", " if order.version >= held[order.id].version]", "]"),
        (group.rewind_offsets,),
    ),
    "no-window-proof": Bug(
        Patch(
            "producer/windows/proof.py",
            "seen, repeated, overflowed = self._pass(window, opening)\n",
            "self._pass(window, opening)\n        return\n",
        ),
        (records.bulk_edit,),
    ),
    "complete-before-the-sweep": Bug(
        Patch(
            "schemas/migrations/0019_held_claims.sql",
            "IF(b.earliest <= b.latest, b.latest, NULL) AS complete_through",
            "l.through AS complete_through",
        ),
        (records.late_rows,),
        needs_sweep=True,
    ),
    "archive-not-asked": Bug(
        Patch("producer/audit/deletions.py", "self._look_up(one, archive=True)", "self._look_up(one, archive=False)"),
        (permissions.archive_is_refused,),
        needs_sweep=True,
        also=(Patch("producer/audit/windows.py", "return self._counter.count(", "return 0 * self._counter.count("),),
    ),
}


@contextmanager
def source_with(bug: Bug | None) -> Iterator[Path]:
    """Yields a copy of the source that has this bug, and lacks the automatic rewind."""
    with tempfile.TemporaryDirectory(prefix="wdtsync-source-") as folder:
        root = Path(folder)
        for package in _PACKAGES:
            shutil.copytree(SOURCE / package, root / package, ignore=shutil.ignore_patterns("__pycache__"))
        for patch in [*_NO_REWIND, bug.patch, *bug.also] if bug else _NO_REWIND:
            patch.apply(root)
        yield root

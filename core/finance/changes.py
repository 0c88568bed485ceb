"""Explains the difference between an earlier close and today's figures, document by document."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from core.errors import Failure
from core.finance.blocks import Entry, Record
from core.finance.closes import Close
from core.finance.figures import ZERO, Figures
from core.finance.scope import Scope
from schemas.views.figures import DERIVED, NOT_COUNTED, WAYS_TO_BE_LEFT_OUT, Source

KINDS = (
    *("new", "changed", "moved"),
    *WAYS_TO_BE_LEFT_OUT,
    *("stream_on", "stream_off", "filtered"),
)
_DOCUMENTS_AT_ONCE = 1000


class Change(NamedTuple):
    stream: str
    document_id: int
    number: str | None
    kind: str  # one of KINDS
    shop_no: str | None
    time_before: datetime | None  # None if the earlier close did not count it
    time_now: datetime | None
    difference: Figures


def difference(before: Figures, now: Figures) -> Figures:
    """Subtracts. A figure that only one side has counts from 0, but one that follows from it has no difference."""
    old, new = before.amounts, now.amounts
    amounts = {name: new.get(name, ZERO) - old.get(name, ZERO) for name in old | new}
    return Figures.of(amounts, [name for name, terms in DERIVED.items() if terms.keys() <= old.keys() & new.keys()])


def changes(record: Record, since: Close, totals: Figures) -> Iterator[Change]:
    """Yields each document that differs, and fails at the end if they do not add up to the difference of the totals."""
    whole = difference(since.totals, totals)
    zeros, unexplained = dict.fromkeys(whole.amounts, ZERO), whole.amounts
    derived = [name for name in DERIVED if getattr(whole, name) is not None]
    for source in record.scope.rules.sources:
        changed = record.changed_since(since.number, source)
        while batch := list(islice(changed, _DOCUMENTS_AT_ONCE)):
            fates = _fates(record.scope, source, [key for key, _, now in batch if not now])
            for key, before, now in batch:
                number, shop_no, *_ = now or before or []
                kind, time_now = (_arrival(since, source, before, shop_no), _time(now)) if now else fates[key]
                old, new = _amounts(source, before), _amounts(source, now)
                amounts = {name: new[name] - old[name] for name in source.figures}
                for name, amount in amounts.items():
                    unexplained[name] -= amount
                figures = Figures.of(zeros | amounts, derived)
                yield Change(source.name, key, number, kind, shop_no, _time(before), time_now, figures)
    if wrong := [f"{amount} of {name}" for name, amount in unexplained.items() if amount]:
        raise Failure(
            f"The changes since close {since.number} of {record.scope.period} leave {' and '.join(wrong)} unexplained, "
            f"so its record is damaged. Restore the tables {record.scope.database.prefix}sync_close and "
            f"{record.scope.database.prefix}sync_close_block, or delete this period's rows from both to start again."
        )


def _arrival(since: Close, source: Source, before: Entry | None, shop_no: str | None) -> str:
    """Returns the kind of change of a document that counts now."""
    if before:
        return "changed"
    if source.figures[0] not in since.totals.amounts:
        return "stream_on"
    return "new" if since.shops is None or shop_no in since.shops else "filtered"


def _fates(scope: Scope, source: Source, ids: list[int]) -> Mapping[int, tuple[str, datetime | None]]:
    """Returns why each of these documents no longer counts, and the time that it has now."""
    if not ids or source not in scope.sources:
        return dict.fromkeys(ids, ("stream_off", None))
    key, time = f"d.{source.stream.key}", f"d.{source.time}"
    elsewhere = f"CASE WHEN {time} IS NULL THEN '{NOT_COUNTED}' WHEN {scope.has_shop} THEN 'moved' ELSE 'filtered' END"
    found = scope.rows(
        f"SELECT {key}, COALESCE({source.why_left_out}, {elsewhere}), {time} FROM {source.headers} "
        f"WHERE {key} IN %(ids)s",
        ids=ids,
    )
    return dict.fromkeys(ids, ("deleted", None)) | {one: (why, at) for one, why, at in found}


def _time(entry: Entry | None) -> datetime | None:
    return datetime.fromisoformat(entry[2]) if entry else None


def _amounts(source: Source, entry: Entry | None) -> dict[str, Decimal]:
    if not entry:
        return dict.fromkeys(source.figures, ZERO)
    return dict(zip(source.figures, map(Decimal, entry[3].split()), strict=True))

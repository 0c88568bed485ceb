"""Prints a trace: what each place holds, and then the conclusion. It shows no buyer's details."""

from collections.abc import Iterator, Sequence

from core.model.orders import Row
from core.settings.sections import PollerSettings
from core.state.differences import Comparison
from core.times import to_second, to_text
from core.words import counted, either
from ops.reporting import blind_spots
from ops.reporting.exclusions import excluded_by_filter, excluded_by_status
from ops.reporting.terminal import exact, say
from ops.trace.search import MOST_HITS, Hit
from ops.trace.tracing import Trace
from ops.verify.findings import describe
from ops.verify.report import in_words
from schemas.declaration import Stream

_MOST_MESSAGES = 10
_KINDS = {
    "platform": "platform order number",
    "platform_refund": "platform refund number",
    "tracking": "tracking number",
}


def show_match(typed: str, hits: Sequence[Hit]) -> None:
    """Says which documents another number than the ERP's own has led to."""
    documents = ", ".join(f"{hit.stream.noun} {hit.number}" for hit in hits[:MOST_HITS])
    more = f", and of more. Only these {MOST_HITS} are traced" if len(hits) > MOST_HITS else ""
    say(f"{typed} is the {_KINDS[hits[0].kind]} of {documents}{more}.")


def show(trace: Trace, settings: PollerSettings) -> None:
    say(f"{trace.number} ({trace.stream.key} {trace.id})" if trace.stream else trace.number, "bold")
    if trace.former_number:
        say(f"  {trace.former_number} was its number earlier.", "yellow")
    for place, lines in (("ERP", _erp), ("Kafka", _kafka), ("MySQL", _mysql), ("Before", _before), ("After", _after)):
        failed = place in trace.errors
        for row, line in enumerate([f"could not ask: {trace.errors[place]}"] if failed else lines(trace)):
            say(f"  {'' if row else place:6} {line}", "red" if failed else "")
    say()
    blind_spots.show(trace.unseen)
    say(_conclusion(trace, settings), "bold green" if trace.compared and trace.compared.equal else "bold yellow")


def _summary(stream: Stream, header: Row, lines: int) -> str:
    values = ", ".join(
        f"{name} {'NULL' if header.get(name) is None else show(header[name])}"
        for name, show in ((stream.status, str), (stream.amount, exact))
        if name
    )
    return ", ".join(filter(None, [f"modified {header[stream.time]}", values, counted(lines, "line")]))


def _erp(trace: Trace) -> Iterator[str]:
    if trace.found:
        order, archived = trace.found
        yield _summary(order.stream, order.header, sum(len(order.lines_of(one)) for one in order.stream.lines)) + (
            ", in the archive" if archived else ""
        )
    else:
        yield f"has it, but {trace.unusable}" if trace.unusable else "not found"


def _kafka(trace: Trace) -> Iterator[str]:
    if not trace.passages:
        yield "no message within the topic's retention" if trace.id else "not searched: the order's id is unknown"
        return
    topic, partition = trace.passages[0].partition
    yield f"{counted(len(trace.passages), 'message')} in {topic} partition {partition}"
    for one in trace.passages[-_MOST_MESSAGES:]:
        state = "consumed" if one.ahead is None else "waiting"
        what = "marks it as deleted" if one.deleted_at else f"modified {one.modified}"
        yield f"offset {one.offset} at {to_text(one.published_at)}: {what}, {state}"


def _mysql(trace: Trace) -> Iterator[str]:
    header, lines = trace.stored
    if trace.stream and header:
        yield _summary(trace.stream, header, len(lines))
        imported = ", by `wdtsync import`" if trace.entry and trace.entry.version.is_imported else ""
        deleted_at = trace.stored.deleted_at
        yield f"marked as deleted at {deleted_at}" if deleted_at else f"written at {trace.synced_at}{imported}"
    else:
        yield "not in the tables" + (f"; the ledger has version {trace.entry.version.modified}" if trace.entry else "")
    for letter in trace.letters:
        yield f"dead letter {letter.id} ({letter.state}): {letter.reason}"


def _before(trace: Trace) -> Iterator[str]:
    header = trace.header or {}
    for column, earlier in trace.stream.follows.items() if trace.stream else ():
        if header.get(column):
            yield f"{earlier.noun} {header[column]}"


def _after(trace: Trace) -> Iterator[str]:
    for stream, rows in trace.followers:
        header, mark = rows.header or {}, ", marked as deleted" if rows.deleted_at else ""
        name = header.get(stream.number, header[stream.key])
        yield f"{stream.noun} {name}: {_summary(stream, header, len(rows.lines))}{mark}"
    present = {one.stream for one in trace.followers}
    if absent := [stream.noun for stream in trace.later_streams if stream not in present]:
        yield f"no {either(absent)} in MySQL"


def _conclusion(trace: Trace, settings: PollerSettings) -> str:
    if trace.compared:
        return _explain(trace, trace.compared, settings)
    if trace.errors:
        return f"No conclusion without {' and '.join(trace.errors)}. Fix the error above, and try again."
    if trace.unusable:
        return "The ERP's record cannot be stored, so it becomes a dead letter when it is polled. Fix it in the ERP."
    if trace.stored.deleted_at:
        return "The ERP has deleted it or merged it into another. Its rows stay in MySQL, marked in `deleted_at`."
    if trace.stored.header and trace.unseen:
        return "Only MySQL has it. It is among those not seen (above), or the ERP has deleted or merged it."
    if trace.stored.header and trace.stream and not trace.stream.look_up_is_confirmed:
        return "Only MySQL has it. It may be deleted, or just edited, or have a status that wdtsync does not read."
    if trace.stored.header:
        return "Only MySQL has it. The ERP has deleted it or merged it into another. It is not marked as deleted yet."
    caveat = " It may also be among those not seen (above)." if trace.unseen else ""
    if unsure := [one.name for one in trace.searched if not one.look_up_is_confirmed]:
        caveat += f" The ERP may ignore a number when it is asked for {either(unsure)}."
    numbered = [one for one in trace.searched if one.number]
    names, fields = either(one.name for one in numbered), either(one.number for one in numbered)
    return f"Nothing in {names} has this number. If it is not in MySQL yet, only the ERP's {fields} finds it.{caveat}"


def _explain(trace: Trace, compared: Comparison, settings: PollerSettings) -> str:
    order = compared.order
    resync = f"`wdtsync resync {trace.number}` fetches it again."
    filtered, guarded = excluded_by_filter(settings, order), excluded_by_status(settings, order)
    if compared.equal:
        return " ".join(filter(None, [guarded or "MySQL has the ERP's current version, field for field.", filtered]))
    if waiting := [one for one in trace.passages if one.ahead is not None and one.digest == order.digest]:
        ahead = counted(waiting[0].ahead or 0, "message")
        return f"Consumer lag: it waits in Kafka behind {ahead}. Run `wdtsync status` to check the consumers."
    if letters := [letter for letter in trace.letters if letter.state != "retried" and not compared.has_landed]:
        return f"It was set aside as a dead letter. Fix the cause, then run `wdtsync dlq retry {letters[-1].id}`."
    if compared.stored.deleted_at:
        return f"It is marked as deleted, but the ERP has it again. {resync} That clears the mark."
    if compared.has_landed:
        details = describe(compared, repaired=False).details[:3]
        what = f"changed ({'; '.join(map(in_words, details))})" if details else "changed or deleted"
        return f"This version was written, and its rows were {what} afterwards. {resync}"
    return filtered or _explain_by_cursors(trace, to_second(order.modified), resync)


def _explain_by_cursors(trace: Trace, modified: int, resync: str) -> str:
    if not (live := trace.live):
        return f"No poller has read this stream yet. {resync}"
    if modified > live.through:
        return f"Not polled yet: the poller has read through {to_text(live.through)}."
    if modified < live.start:
        backfill = "`wdtsync backfill` reads all orders of an earlier time."
        return f"It is from before the poller's start, {to_text(live.start)}. {backfill} {resync}"
    if "Kafka" in trace.errors:
        return "The poller has passed its time, so it may be waiting in Kafka."
    if (trace.swept_through or 0) < modified:
        return f"The poller passed its time without seeing this version; the sweep is still to come. {resync}"
    return f"Poller and sweep have passed its time without seeing this version. {resync} Also run `wdtsync verify`."

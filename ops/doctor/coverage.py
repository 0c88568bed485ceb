"""Finds out whether a stream's queries see every document on this account. Its declaration says what to ask.

An answer that starts with RISK means that wdtsync can miss a document, or a change to one.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from urllib.parse import urlencode

from core.words import counted
from ops.doctor.sample import CHANGED, CouldNotTell, Reading, Record, Sample, Sighting
from producer.cleaning.values import lines_in
from producer.erp.client import Query
from producer.erp.refusals import AccountRefused, Refused
from schemas.declaration import BusinessDate, Lines
from schemas.labels import shipped_labels

_MOST_LOOK_UPS = 5


class Coverage:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._stream = sample, sample.stream
        self._seen = [(reading, record) for reading in sample.readings for record in reading.records]
        self._whole: dict[int | None, Record | None] = {}

    def questions(self) -> Iterator[tuple[str, Callable[[], str]]]:
        stream = self._stream
        yield "time of last change", self._time_fields
        yield "window", self._window
        if stream.business_date:
            yield f"window by {stream.business_date.field}", partial(self._business_date, stream.business_date)
        if stream.status:
            yield "statuses", self._statuses
        if stream.unconfirmed_passes:
            yield "unconfirmed passes", self._unconfirmed_passes
        if stream.number and len(stream.passes) > 1:
            yield "look-up of any status", self._look_ups
        for lines in stream.lines:
            if lines.partial:
                yield f"edit in {lines.name}", partial(self._line_edit, lines)
                yield f"whole {lines.name}", partial(self._whole_list, lines)
        for name, value in stream.fixed_parameters.items():
            yield f"{name}={value}", partial(self._fixed_parameter, name)
        for name, values in stream.unconfirmed_filters.items():
            yield f"default of {name}", partial(self._default_of, name, values)

    def _time_fields(self) -> str:
        self._need_records()
        if any(not self._sample.cleaner.peek(record, self._stream.time) for _, record in self._seen):
            return "RISK: some records have none, and they become dead letters"
        fields = [name for name in self._stream.time_from or [self._stream.time] if "." not in name]
        present = [name for name in fields if all(record.get(name) for _, record in self._seen)]
        return " and ".join(present or ["one"]) + " on every record"

    def _window(self) -> str:
        """Asks each pass for the second in which one of its records was last changed."""
        sample, date, time = self._sample, self._stream.counted_by, self._stream.time
        tried = self._one_of_each_status(
            (reading, record)
            for reading, record in self._seen
            if not date or (reading.query.parameters != date.parameters and self._has_two_times(record, date))
        )
        if not date:
            tried += self._one_of_each_status(self._with_later_siblings())
        missed = [(reading, record) for reading, record, at in tried if not sample.around(reading.query, at, record)]
        for reading, record in sample.unchanged(missed):
            booked = sample.second(record, date.field) if date else None
            if date and booked and sample.around(reading.query, booked, record):
                return f"RISK: {_named(reading.query)} selects by {date.field}, not {time}, so later changes are missed"
            return f"RISK: {_named(reading.query)} does not select by {time}, so a change can be missed"
        if not tried:
            raise CouldNotTell(f"no record was changed after its {date.field}" if date else "too few records")
        return f"selects by {time}, judging by {counted(len(tried), 'record')}"

    def _business_date(self, date: BusinessDate) -> str:
        sample, missed = self._sample, []
        tried = self._one_of_each_status(pair for pair in self._seen if self._has_two_times(pair[1], date))
        for reading, record, _ in tried:
            booked = sample.second(record, date.field)
            if booked and not sample.around(sample.with_parameters(date.parameters), booked, record):
                missed.append((reading, record))
        if left_out := [record for _, record in sample.unchanged(missed)]:
            return f"RISK: misses {self._statuses_of(left_out)}, so the ERP's counts of a period will be too low"
        if not tried:
            raise CouldNotTell(f"no record was changed after its {date.field}")
        return f"finds {self._statuses_of(record for _, record, _ in tried)}"

    def _statuses(self) -> str:
        """Asks for each status that has a label and did not come, and checks whether a pass shows what that finds."""
        sample, stream = self._sample, self._stream
        [codes] = [field.codes for field in stream.fields if field.name == stream.status]
        labelled = {int(row["code"]) for row in shipped_labels(self._stream.edition) if row["field"] == codes}
        read = {sample.status(record) for _, record in self._seen}
        asked = {int(one[stream.status]) for one in stream.passes if stream.status in one}
        missed, refused = [], []
        for status in sorted(labelled - read - asked):
            query = sample.with_parameters({**stream.passes[0], stream.status: str(status)})
            if not (reading := self._unless_refused(query)):
                refused.append(status)
                continue
            pairs = ((reading, record) for record in reading.records if sample.status(record) == status)
            for _, record, second in self._one_of_each_status(pairs):
                others = (one.query for one in sample.readings if stream.status not in one.query.parameters)
                if not any(sample.around(other, second, record) for other in others):
                    missed.append((reading, record))
        if unread := [record for _, record in sample.unchanged(missed)]:
            return f"RISK: no pass reads {self._statuses_of(unread)}, which this account has"
        if refused:
            raise CouldNotTell(f"the ERP refuses to select status {_listed(refused)}")
        self._need_records()
        return f"the passes read status {_listed(read)}, and no other known status selects a record now"

    def _unconfirmed_passes(self) -> str:
        sample, status = self._sample, self._stream.status
        if sample.refused:
            refused = _listed(int(query.parameters[status]) for query in sample.refused)
            return f"RISK: status {refused} is refused, so a change in that status is missed"
        answered = []
        for reading in (one for one in sample.readings if one.query.is_unconfirmed):
            wanted = int(reading.query.parameters[status])
            if any(sample.status(record) == wanted for record in reading.records):
                answered.append(wanted)
                continue
            elsewhere = (pair for pair in self._seen if sample.status(pair[1]) == wanted)
            for other, record, second in self._one_of_each_status(elsewhere):
                if not sample.around(reading.query, second, record) and sample.unchanged([(other, record)]):
                    return f"RISK: status {wanted} selects nothing, though this account has it"
        if not answered:
            raise CouldNotTell("they are accepted, but no record has such a status")
        return f"status {_listed(answered)} can be selected"

    def _look_ups(self) -> str:
        if not (tried := self._one_of_each_status(self._seen)):
            raise CouldNotTell("too few records")
        missed = [(reading, record) for reading, record, _ in tried if not self._sample.look_up({}, record)]
        if missed := self._sample.unchanged(missed):
            return f"a number alone misses {self._statuses_of(record for _, record in missed)}"
        return f"a number alone finds {self._statuses_of(record for _, record, _ in tried)}"

    def _line_edit(self, lines: Lines) -> str:
        sample = self._sample
        for record, own, of_lines in self._with_line_times(lines):
            if max(of_lines) > own + 2:
                if sample.around(sample.fullest.query, max(of_lines), record):
                    return "brings its record into the window"
                self._confirm_whole(record)
                return "RISK: does not bring its record into the window, so it is missed"
        for _, own, of_lines in self._with_line_times(lines):
            if min(of_lines) + 2 < max(of_lines) and own <= max(of_lines) + 1:
                return "moves the time of its record"
        raise CouldNotTell("no record has a line that was changed by itself")

    def _whole_list(self, lines: Lines) -> str:
        for record, own, of_lines in self._with_line_times(lines):
            latest = max(own, *of_lines)
            if min(of_lines) + 2 < latest and (sent := self._sample.around(self._sample.fullest.query, latest, record)):
                if len(self._lines(sent, lines)) >= len(self._lines(record, lines)):
                    return "comes in a window"
                return "RISK: a window sends only the lines that changed in it, so the first load misses older ones"
        raise CouldNotTell("no record has a line that is older than its last change")

    def _fixed_parameter(self, name: str) -> str:
        stream, reading = self._stream, self._sample.fullest
        others = {key: value for key, value in stream.fixed_parameters.items() if key != name}
        [sent, without] = self._sizes(reading, replace(reading.query, stream=replace(stream, fixed_parameters=others)))
        if sent == without:
            raise CouldNotTell("the reply is as large without it")
        return (
            "is honoured: the reply is larger with it"
            if sent > without
            else "is honoured: the reply is smaller with it"
        )

    def _default_of(self, name: str, values: tuple[str, ...]) -> str:
        reading = self._sample.fullest
        queries = [self._sample.with_parameters({**reading.query.parameters, name: value}) for value in values]
        default, *sizes = self._sizes(reading, *queries)
        for value, size in zip(values, sizes, strict=True):
            if size > default:
                return f"RISK: leaves out records that {name}={value} shows, so their last change is missed"
        for value, size in zip(values, sizes, strict=True):
            if size < default:
                return f"includes the records that {name}={value} leaves out"
        raise CouldNotTell("every value gives the same count")

    def _sizes(self, reading: Reading, *others: Query) -> list[tuple[int, int]]:
        """Returns how many records, and lines, the reading's own query and then each of the others gives."""
        readings = [self._sample.read(query, reading.window) for query in (reading.query, *others, reading.query)]
        pages = [{self._sample.cleaner.id_of(record): record for record in one.records} for one in readings]
        on_every_page = set(pages[0]).intersection(*pages)
        *sizes, again = (
            (
                one.count,
                sum(len(self._lines(page[key], lines)) for key in on_every_page for lines in self._stream.lines),
            )
            for one, page in zip(readings, pages, strict=True)
        )
        if sizes[0] != again:
            raise CouldNotTell(CHANGED)
        return sizes

    def _with_line_times(self, lines: Lines) -> Iterator[tuple[Record, int, list[int]]]:
        """Yields a few records as a look-up gives them, each with its own time and those of its lines."""
        sample = self._sample

        def variety(record: Record) -> int:  # a record with many different times has been edited
            rows = [
                (record, self._stream.header_columns),
                *((one, lines.columns) for one in self._lines(record, lines)),
            ]
            return len({str(row[name]) for row, types in rows for name in row if types.get(name) == "datetime"})

        for record in sorted(sample.fullest.records, key=variety, reverse=True)[:_MOST_LOOK_UPS]:
            if (key := sample.cleaner.id_of(record)) not in self._whole:
                self._whole[key] = sample.look_up(sample.fullest.query.parameters, record)
            if whole := self._whole[key]:
                own = sample.second(whole | {lines.name: []})
                of_lines = [sample.second({lines.name: [line]}) for line in self._lines(whole, lines)]
                if own and of_lines and all(of_lines):
                    yield whole, own, list(filter(None, of_lines))

    def _confirm_whole(self, record: Record) -> None:
        now = self._sample.look_up(self._sample.fullest.query.parameters, record)
        if not now or self._sample.second(now) != self._sample.second(record):
            raise CouldNotTell(CHANGED)

    def _one_of_each_status(self, seen: Iterable[Sighting]) -> list[tuple[Reading, Record, int]]:
        """Returns records with their readings and the times of their last change, the oldest of each status."""
        timed = [(reading, record, second) for reading, record in seen if (second := self._sample.second(record))]
        timed.sort(key=lambda one: one[2], reverse=True)
        return list({self._sample.status(one[1]): one for one in timed}.values())

    def _with_later_siblings(self) -> Iterator[Sighting]:
        """Yields records whose parent has a later one. A window on the parent's time cannot find them by chance."""
        for field in self._stream.follows:
            timed = [
                (self._sample.cleaner.peek(one[1], field), self._sample.second(one[1]) or 0, one) for one in self._seen
            ]
            latest = {parent: second for parent, second, _ in sorted(timed, key=itemgetter(1))}
            yield from (one for parent, second, one in timed if parent and second + 2 < latest[parent])

    def _has_two_times(self, record: Record, date: BusinessDate) -> bool:
        """Says whether the record is booked, and was changed so much later that a window can tell the two apart."""
        booked, changed = self._sample.second(record, date.field), self._sample.second(record)
        is_booked = (self._sample.status(record) or 0) >= (date.min_status or 0)
        return bool(is_booked and booked and changed and abs(changed - booked) > 2)

    def _unless_refused(self, query: Query) -> Reading | None:
        try:
            return self._sample.read(query, self._sample.fullest.window)
        except AccountRefused:
            raise
        except Refused:
            return None

    def _need_records(self) -> None:
        if not self._seen:
            raise CouldNotTell("too few records")

    def _lines(self, record: Record, lines: Lines) -> list[Record]:
        return lines_in(record, self._stream, lines)[0]

    def _statuses_of(self, records: Iterable[Record]) -> str:
        return f"status {_listed(map(self._sample.status, records))}"


def _named(query: Query) -> str:
    return f"the pass with {urlencode(query.parameters)}" if query.parameters else "it"


def _listed(statuses: Iterable[int | None]) -> str:
    return ", ".join(str(status) for status in sorted({status for status in statuses if status is not None}))

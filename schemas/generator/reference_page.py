"""Writes docs/reference/streams.md: how each stream is read, and what its columns are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from schemas.declaration import Declaration, Field, Stream
from schemas.editions import EDITIONS
from schemas.generator.structure import Table
from schemas.generator.tables import tables_of
from schemas.generator.views import views_of

_PLAIN = "no further parameter"
_HEADINGS = {
    "enterprise": """\
# Streams

<!-- Made by `make generate` from schemas/streams/. -->

These are the streams of the Enterprise edition. The Flagship edition has [a page of its own](flagship-streams.md).
""",
    "flagship": """\
# Streams of the Flagship edition

<!-- Made by `make generate` from schemas/flagship/. -->

The Enterprise edition has [a page of its own](streams.md). [Use the Flagship edition](../how-to/flagship.md) explains
the differences, and what **not in the archive** means for a field.
""",
}
_ONLY = {"current": "not in the archive", "archive": "only in the archive", None: ""}
_INTRODUCTION = """\
A stream is one kind of record that wdtsync reads from the ERP. This page lists how each is read, and its fields.
Table names are shown without their prefix, which is `jry_wdt_` by default. [Tables](tables.md) explains the columns
that wdtsync adds, and [Settings](settings.md) explains each stream's settings.

A field's meaning is also its column's comment in MySQL. A field with **labels** holds a code, and the views show its
Chinese and English labels beside it. A **private** field may hold personal data, so the privacy mode covers it.

The **evidence** says how well the ERP's behaviour is known. It comes from the vendor's pages and from the code of other
clients. No stream has been tested on a live account, so run `wdtsync doctor --probe` on yours.
"""


def text(declarations: Sequence[Declaration]) -> str:
    contents = ", ".join(f"[{one.name}](#{one.name})" for one in declarations)
    start = [_HEADINGS[declarations[0].edition], _INTRODUCTION, f"The streams are {contents}.\n"]
    return "\n".join([*start, *(part for one in declarations for part in _parts(one))])


def _parts(one: Declaration) -> Iterator[str]:
    yield f"## {one.name}\n\nEach record is one {one.noun} ({one.title}).\n"
    yield _table(["What", "Value"], [row for row in _facts(one) if row[1]])
    tables = {table.name: table for table in tables_of(one)}
    yield from _fields(tables[one.table], one.stored_fields)
    if isinstance(one, Stream):
        for lines in one.lines:
            yield from _fields(tables[one.table_of(lines)], lines.stored_fields)


def _facts(one: Declaration) -> Iterator[tuple[str, str]]:
    yield "Read by default", "Yes" if one.enabled else f"No. Set `WDTSYNC_{one.name.upper()}_ENABLED=true`."
    yield "Evidence", one.evidence
    yield "Endpoints", _by_gateway(one.endpoints)
    yield "Settings", _names(f"WDTSYNC_{one.name}_{key}".upper() for key in _settings(one))
    yield "Records in a page", str(one.page_size)
    yield "Tables and views", _names([*(table.name for table in tables_of(one)), *views_of(one)])
    if not isinstance(one, Stream):
        return
    yield "Endpoints of the archive", _by_gateway(one.archive_endpoints)
    days, seconds = divmod(one.longest_window, 86400)
    yield "Longest window", f"{one.longest_window // 60} minutes" if seconds else f"{days} days"
    yield "Seconds between polls, by default", f"{one.interval:g}" if one.interval else ""
    yield "Time of the last change", _names([one.time])
    yield "That time is the latest of", _names(one.time_from)
    yield "First load", "The poller [reads all of the past](../concepts/stock.md) by itself." if one.first_load else ""
    yield "Kept for each day's end", _names(one.snapshot)
    yield "Sent with every call", _parameters(one.fixed_parameters)
    yield "Each window is read with", "; then ".join(_passes(one)) if any(one.passes) else ""
    yield "The archive is read with", "; then ".join(filter(None, map(_parameters, one.archive_passes or ())))
    yield "Log of merges", _names([one.merge_log.endpoint]) if one.merge_log else ""
    if date := one.business_date:
        yield "Business date", f"`{date.field}`, asked for with {_parameters(date.parameters) or _PLAIN}"
    yield "Filters", _names(one.filters)
    yield "A crowded second is split by", _names(one.split_by)
    yield "Number", _names([one.number])
    yield "Marked as deleted", "" if one.look_up_is_confirmed else "Only by `wdtsync vanished mark`"
    yield "Follows", ", ".join(f"{earlier.name} by `{name}`" for name, earlier in one.follows.items())
    yield "The key is a hash of", _names([*one.key_from, *one.key_also_from])
    yield "What `verify` adds up", _names([one.amount])
    if one.min_status is not None:
        also = "" if one.cancelled_status is None else f", or is {one.cancelled_status} (cancelled)"
        yield "Has rows, by default, if", f"`{one.status}` is at least {one.min_status}{also}"
    yield "Lines are never deleted from", _names(lines.name for lines in one.lines if lines.partial)


def _passes(stream: Stream) -> Iterator[str]:
    for one in stream.passes:
        yield (_parameters(one) or _PLAIN) + (" (unless it is refused)" if one in stream.unconfirmed_passes else "")


def _settings(one: Declaration) -> Iterator[str]:
    yield from ("enabled", "endpoint", "page_size", "interval")
    yield from ["gateway"] if EDITIONS[one.edition].mixes_gateways else []
    if isinstance(one, Stream):
        yield from ("cron", *one.filters)
        yield from ["filter_codes_per_call"] if one.plural_filters else []
        yield from ["archive_endpoint"] if one.archive_endpoints else []
        yield from ["first_load_from"] if one.first_load else []
        yield from [] if one.min_status is None else ["min_status"]


def _fields(table: Table, fields: Iterable[Field]) -> Iterator[str]:
    indexes = f" It has indexes on {', '.join(table.indexes.values())}." if table.indexes else ""
    yield f"### {table.name}\n\nThe primary key is {table.key}.{indexes}\n"
    marks = {f.name: [f.codes and "labels", "private" if f.private else "", _ONLY[f.only]] for f in fields}
    notes = {name: ", ".join(filter(None, some)) for name, some in marks.items()}
    rows = [(f"`{f.name}`", f.type, f.doc.replace("|", r"\|"), notes[f.name]) for f in fields]
    yield _table(["Field", "Type", "Meaning", "Notes"], rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def _by_gateway(endpoints: Mapping[str, str]) -> str:
    return ", ".join(f"`{endpoint}` ({gateway})" for gateway, endpoint in endpoints.items())


def _parameters(parameters: Mapping[str, str]) -> str:
    return _names(f"{name}={value}" for name, value in parameters.items())


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names if name)

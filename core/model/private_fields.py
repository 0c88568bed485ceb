"""Which fields the privacy settings cover, and which they may be made to."""

from functools import cache

from schemas.streams import STREAMS

# Stands for whatever has no column: a field that the ERP has added may well be personal.
EXTRA = "extra"


@cache
def private_fields() -> frozenset[str]:
    marked = (f["name"] for s in STREAMS.values() for f in (*s.header_fields, *s.line_fields) if f.get("private"))
    return frozenset([*marked, EXTRA])


@cache
def hideable_fields() -> frozenset[str]:
    """Any text, but for the numbers and codes by which orders are found and joined."""
    columns = [column for s in STREAMS.values() for column in (*s.header_columns.items(), *s.line_columns.items())]
    text = {name for name, sql_type in columns if sql_type.startswith(("varchar", "mediumtext"))}
    return private_fields() | text - {name for s in STREAMS.values() for name in (s.number, *s.references)}

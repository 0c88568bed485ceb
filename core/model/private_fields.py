"""Says which fields the privacy settings cover by default, and which others they may be made to cover."""

from collections.abc import Iterable
from functools import cache

from schemas.declaration import EXTRA, Field, Stream
from schemas.editions import EDITIONS, ENTERPRISE, Edition


@cache
def private_fields(stream: Stream | None = None) -> frozenset[str]:
    """Returns the fields that the privacy mode covers, in one stream or in any of Enterprise's.

    `extra` is among them, since a field that the ERP has added may well be personal. For the same reason, a name that
    is private in another stream is private here too, unless this stream declares it.
    """
    if stream is None:
        return _private_in(ENTERPRISE)
    own = _fields(stream)
    return _private_in(EDITIONS[stream.edition]) - {field.name for field in own} | {
        field.name for field in own if field.private
    }


@cache
def hideable_fields(stream: Stream | None = None) -> frozenset[str]:
    """Returns the text fields of one stream or of any, except those by which orders are found and joined."""
    if stream is None:
        return frozenset[str]().union(*map(hideable_fields, streams_of_all_editions()))
    text = {f.name for f in _fields(stream) if f.private or f.type.startswith(("varchar", "mediumtext", "json"))}
    keys = {*stream.key_from, *(name for lines in stream.lines for name in (*lines.key_from, *lines.fallback_key))}
    links = {*stream.follows, *(name for lines in stream.lines for name in lines.follows)}
    return frozenset(text - {stream.number, *stream.references, *keys, *links} | {EXTRA})


def streams_of_all_editions() -> list[Stream]:
    """Returns every stream that the privacy settings may name, since accounts of both editions can share them."""
    return [stream for edition in EDITIONS.values() for stream in edition.streams.values()]


def _private_in(edition: Edition) -> frozenset[str]:
    return frozenset([EXTRA, *(f.name for one in edition.streams.values() for f in _fields(one) if f.private)])


def _fields(stream: Stream) -> Iterable[Field]:
    return [*stream.fields, *(field for lines in stream.lines for field in lines.fields)]

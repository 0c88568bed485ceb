"""Publishes chosen rows of a copied table again, for `reconcile`, `verify --repair` and `dlq retry`."""

from collections.abc import Sequence
from contextlib import closing

from producer.tables.bookmark import Bookmark
from producer.tables.extractor import TableExtractor
from producer.tables.queries import Row, SourceTable
from producer.tables.small import SmallTableReader


def publish_again(extractor: TableExtractor, table: SourceTable, keys: Sequence[str], *, delete: bool) -> None:
    """Publishes these rows as they are now, or all of a small table.

    With `delete`, it also publishes a deletion for each key that the source lacks.
    """
    if not table.layout.updated:
        SmallTableReader(extractor, Bookmark(extractor)).read(table)
        return
    _, version = extractor.take_version(table.clock()[0])
    gone = publish_found(extractor, table, keys, version)
    extractor.publish_deletions(table.layout, version, gone if delete else [])
    extractor.confirm()


def publish_found(extractor: TableExtractor, table: SourceTable, keys: Sequence[str], version: int) -> list[str]:
    """Publishes the rows that have these keys, and returns the keys that the source lacks."""
    layout = table.layout
    gone = {layout.key_values(key): key for key in keys}  # by value, so that no spelling of a number can delete a row

    def found(row: Row) -> Row:
        gone.pop(layout.key_values(layout.key_of(row)), None)
        return row

    with closing(table.with_keys(keys)) as rows:
        extractor.publish(layout, "ROW", version, map(found, rows))
    return sorted(gone.values())

"""Publishes chosen rows of a copied table again, for `verify --repair` and `dlq retry`."""

from collections.abc import Sequence
from contextlib import closing

from producer.tables.extractor import TableExtractor
from producer.tables.queries import Row, SourceTable
from producer.tables.reader import TableReader


def publish_again(extractor: TableExtractor, table: SourceTable, keys: Sequence[str], *, delete: bool) -> None:
    """Publishes these rows as they are now, or all of a small table.

    With `delete`, it also publishes a deletion for each key that the source lacks.
    """
    layout, gone = table.layout, set(keys)
    if not layout.updated:
        TableReader(extractor).read_whole(table)
        return

    def found(row: Row) -> Row:
        gone.discard(layout.key_of(row))
        return row

    _, version = extractor.take_version(table.clock()[0])
    with closing(table.with_keys(keys)) as rows:
        extractor.publish(layout, "ROW", version, map(found, rows))
    extractor.publish_deletions(layout, version, sorted(gone) if delete else [])
    extractor.confirm()

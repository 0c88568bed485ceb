"""Chooses what a run of the poller reads, and checks that it can begin."""

from collections.abc import Sequence

from core.errors import SettingsError
from core.settings.sources import variable
from core.state.streams import installed, set_enabled
from producer.connections import Connections
from producer.lists.reader import DirectoryReader
from schemas.declaration import Declaration, Directory, Stream


def streams_and_lists(
    connections: Connections, sources: Sequence[Declaration]
) -> tuple[list[Stream], list[DirectoryReader]]:
    """Returns the enabled streams of orders, and a reader for each enabled list."""
    streams = [stream for stream in connections.settings.enabled_streams() if stream in sources]
    enabled = [s for s in sources if isinstance(s, Directory) and connections.settings.of_directory(s.name).enabled]
    if not (streams or enabled):
        raise SettingsError(f"There is nothing to read: {variable(sources[0].name, 'enabled')} is false.")
    return streams, [DirectoryReader(connections, directory) for directory in enabled]


def check_sources(connections: Connections, sources: Sequence[Declaration], streams: Sequence[Stream]) -> None:
    """Checks the tables and topics. An optional stream needs them only if it is among the `streams` that are read."""
    connections.check_setup([one for one in sources if one in streams or not one.optional], every_topic=False)


def prepare(connections: Connections, sources: Sequence[Declaration], streams: Sequence[Stream]) -> None:
    """Checks the tables and topics, and records which streams are read, so that `sync_status` lists those."""
    check_sources(connections, sources, streams)
    with connections.database.transaction() as sql:
        ours = [one for one in installed(connections.database, sql).values() if one in sources]
        set_enabled(connections.database, sql, {one.name: one in streams for one in ours if isinstance(one, Stream)})

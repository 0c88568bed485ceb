"""Moves the group's offsets back, so that consumers write what Kafka holds again: `wdtsync replay`."""

from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from core.errors import Failure
from core.kafka import group
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets, Partitions
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.settings.sections import CommonSettings
from core.state import replays
from core.state.streams import with_topics
from core.times import to_text
from core.words import counted
from ops.reporting.terminal import ask_first, console, say, table
from producer.cli_options import choose

_GROUP_IS_RUNNING = {KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS, KafkaError.ILLEGAL_GENERATION}


def replay(settings: CommonSettings, names: list[str], since: int | None, *, confirmed: bool) -> None:
    kafka, database, name = Kafka(settings.kafka), Database(settings.mysql), settings.kafka.group
    require_current(database)
    logs = Partitions(kafka, choose(names, with_topics(database)))
    partitions = list(logs.topic_ids())
    if group.members(kafka):
        raise _consumers_running(name)
    if not (committed := logs.known_to_group(partitions)):
        raise Failure(
            f"Kafka has no offsets of a group {name!r} for these topics, so there is nothing to move back. Check "
            "WDTSYNC_KAFKA_GROUP. If it is right, just start `consumer`: a new group begins with the oldest message."
        )
    starts = logs.starts(partitions)
    wanted = starts if since is None else logs.first_after(dict.fromkeys(partitions, since * 1000 - 1))
    moves = {p: wanted[p] for p in partitions if p in wanted and wanted[p] < committed.get(p, 0)}

    if moves:
        rows = [[*p, f"{committed[p]:,}", f"{to:,}", f"{committed[p] - to:,}"] for p, to in moves.items()]
        console.print(table(["Topic", "Partition", "Now at", "Back to", "Messages"], rows, numbers_from=1))
    _warn_of_retention(logs, {p: start for p, start in starts.items() if 0 < start == wanted.get(p, start)}, since)
    if not moves:
        say(f"Nothing to replay: the group {name} is not past any message of that time that Kafka still holds.")
        return
    messages = counted(sum(committed[p] - to for p, to in moves.items()), "message")
    say(f"The group {name} will write {messages} again.")
    ask_first("Move the offsets back?", "No offset was moved.", confirmed=confirmed)
    _move(kafka, moves)
    with database.transaction() as sql:
        replays.begin(database, sql, {p: committed[p] for p in moves}, since or 0)
    say("The offsets are moved. Now start the consumers, or run `consumer --drain`.", "green")


def _warn_of_retention(logs: Partitions, cut: Offsets, since: int | None) -> None:
    """Warns that Kafka may have deleted some of the wanted messages.

    `cut` holds the partitions that have lost their start, and have no message left from before the wanted time.
    """
    if not cut:
        return
    ends = logs.ends(cut)
    firsts = logs.messages(cut, {p: min(start + 1, ends[p]) for p, start in cut.items()})
    times = [message.timestamp()[1] // 1000 for _, message in firsts]
    reach = f"before {to_text(max(times))}" if len(times) == len(cut) else "up to now"
    start = f"'{to_text(since)}'" if since else "TIME"
    say(
        f"Warning: retention no longer reaches that far, and messages from {reach} may be gone. To fetch those "
        f"orders from the ERP, run `wdtsync verify --repair --since {start}` after the replay; for a copied "
        "table, `wdtsync verify --repair --stream NAME`.",
        "yellow",
    )


def _move(kafka: Kafka, moves: Offsets) -> None:
    """Commits the new offsets. Kafka accepts that from outside the group only while the group is empty."""
    with closing(kafka.consumer()) as outsider:
        try:
            asked = [TopicPartition(*partition, offset) for partition, offset in moves.items()]
            if errors := [p.error for p in outsider.commit(offsets=asked, asynchronous=False) or () if p.error]:
                raise KafkaException(errors[0])
        except KafkaException as error:
            if error.args[0].code() in _GROUP_IS_RUNNING:
                raise _consumers_running(kafka.settings.group) from None
            raise Failure(f"Kafka would not move the offsets: {error.args[0].str()}") from None


def _consumers_running(name: str) -> Failure:
    return Failure(
        f"The group {name!r} has running consumers, and Kafka moves offsets only for a stopped group. Stop them all "
        "and try again, also those of any other installation with this WDTSYNC_KAFKA_GROUP. One that was killed "
        "counts as running for 10 more seconds."
    )

"""Decides which faults come when. A track's faults follow one another, and tracks run side by side to overlap them."""

import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from random import Random

from chaos.faults import (
    Fault,
    clocks,
    contradictions,
    disks,
    group,
    kafka_replies,
    permissions,
    programs,
    records,
    replies,
    servers,
    sessions,
)
from chaos.stage import Stage

# How long past the planned end a track goes on trying faults that have not yet struck.
_OVERTIME_SECONDS = 120
# And how long it goes on while the run has too few faults or versions.
_MOST_OVERTIME_SECONDS = 500


@dataclass(frozen=True)
class Track:
    name: str
    pause: float  # on average, before each fault
    faults: tuple[Fault, ...]
    # Over in a moment. Such a track keeps its pace in any plan, and goes on while the run is too small.
    cheap: bool = False

    def run(self, stage: Stage) -> list[Fault]:
        """Runs its faults in shuffled rounds until time is up and each has struck. Returns those that never did."""
        rng = Random(f"{stage.plan.seed} {self.name}")
        end = time.monotonic() + stage.plan.seconds
        owed = list(self.faults)
        deck: deque[Fault] = deque()
        while True:
            pause = self.pause * (1 if self.cheap else stage.plan.calm) * rng.uniform(0.5, 1.5)
            overtime = time.monotonic() + pause - end
            too_few = self.cheap and (stage.struck < stage.plan.faults or stage.versions_landed < stage.plan.versions)
            if overtime > (_MOST_OVERTIME_SECONDS if too_few else _OVERTIME_SECONDS if owed else 0):
                stage.sleep(max(0, end - time.monotonic()))
                return owed
            if not deck:
                deck += rng.sample(self.faults, len(self.faults))
            fault, dice = deck.popleft(), Random(rng.random())
            if overtime > 0 and fault not in owed and not too_few:
                continue
            stage.sleep(min(pause, 2) if overtime > 0 else pause)
            if fault(stage, dice) and fault in owed:
                owed.remove(fault)


# The pauses leave the pipeline working most of the time: a fault proves little when all is down anyway.
EVERYTHING = (
    Track(
        "replies",
        2,
        (
            replies.http_errors,
            replies.error_bodies,
            replies.truncated_replies,
            replies.stalled_replies,
            replies.rate_limit,
            contradictions.bare_success,
            contradictions.wrong_count,
            contradictions.unknown_shape,
            contradictions.row_outside_the_window,
            contradictions.unreadable_lines,
        ),
        cheap=True,
    ),
    Track("admin replies", 1, (kafka_replies.late_admin_reply, kafka_replies.dropped_admin_replies), cheap=True),
    Track("traffic", 2, (kafka_replies.dropped_traffic_replies,), cheap=True),
    Track(
        "records",
        6,
        (
            records.late_rows,
            records.bulk_edit,
            clocks.clock_jumps_ahead,
            clocks.clock_jumps_back,
            clocks.clock_is_an_hour_ahead,
            clocks.clock_is_ahead_beyond_the_sweep,
        ),
    ),
    Track(
        "permissions",
        20,
        (permissions.archive_is_refused, permissions.look_ups_find_nothing, permissions.shop_is_hidden),
    ),
    Track("pollers", 28, (programs.kill_poller, programs.freeze_poller)),
    Track("backfill", 10, (programs.kill_backfill, programs.freeze_backfill)),
    Track(
        "consumers",
        9,
        (
            programs.kill_consumer,
            programs.kill_consumer_before_its_commit,
            programs.freeze_consumer,
            group.member_leaves_and_joins,
            group.rewind_offsets,
        ),
    ),
    Track(
        "servers",
        20,
        (
            servers.kill_broker,
            servers.kill_broker_then_poller,
            servers.freeze_broker,
            servers.kill_mysql,
            servers.freeze_mysql,
        ),
    ),
    Track("log tails", 60, (disks.lose_log_tail, disks.lose_unread_log_tail)),
    Track("leaders", 15, (servers.kill_leader, disks.lose_leaders_disk)),
    Track(
        "connections",
        2.5,
        (
            sessions.cut_connections,
            sessions.cut_before_commit,
            sessions.lose_consumers_commit_reply,
            sessions.lose_pollers_commit_reply,
        ),
        cheap=True,
    ),
    Track("deadlocks", 15, (sessions.deadlock,)),
)
FAULTS = frozenset(fault for track in EVERYTHING for fault in track.faults)
# Short runs leave these to the finale, or the servers would be down throughout.
SLOW = frozenset({servers.kill_broker, servers.kill_mysql})
# After one of these an alarm of loss may be true, so not every seed has them. They need a single broker.
DESTROY_MESSAGES = frozenset({disks.lose_log_tail, disks.lose_unread_log_tail})
NEED_REPLICAS = frozenset({servers.kill_leader, disks.lose_leaders_disk})
# A run with these must wait for the audit to look orders up, and to fetch what was hidden.
NEED_THE_AUDIT = frozenset(
    {permissions.archive_is_refused, permissions.look_ups_find_nothing, permissions.shop_is_hidden}
)
# After the first of these, a run must wait for the times that the clock has shown.
QUICK = FAULTS - {clocks.clock_is_ahead_beyond_the_sweep} - SLOW - DESTROY_MESSAGES - NEED_REPLICAS - NEED_THE_AUDIT
NEED_THE_SWEEP = frozenset({records.late_rows, clocks.clock_jumps_back, clocks.clock_is_ahead_beyond_the_sweep})


def only(wanted: Collection[Fault]) -> list[Track]:
    tracks = [replace(track, faults=tuple(fault for fault in track.faults if fault in wanted)) for track in EVERYTHING]
    return [track for track in tracks if track.faults]

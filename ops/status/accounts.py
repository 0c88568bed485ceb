"""Shows the status of every account that is served, once or as it changes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.rule import Rule

from core.current_account import chosen
from core.runtime.accounts import Account, at_once, in_turn
from core.settings.sections import StatusSettings
from core.status.pipeline import PipelineStatus, StatusReader
from core.times import to_text
from ops.reporting import blind_spots
from ops.reporting.terminal import console, plain, print_json, table
from ops.status import report
from ops.status.problems import problems

_WATCH_SECONDS = 2

Statuses = Mapping[Account, PipelineStatus]


class Board:
    def __init__(self, settings: Mapping[Account, StatusSettings]) -> None:
        self._settings = settings
        self._reach = in_turn(settings, blind_spots.reach_if_set)
        self._readers = {account: StatusReader(own, with_members=True) for account, own in settings.items()}

    def show(self, *, as_json: bool) -> bool:
        """Prints the status once, and returns whether every account is healthy."""
        statuses = self._read()
        if as_json:
            print_json(self._as_json(statuses))
        else:
            console.print(self._view(statuses, in_full=True))
        return not any(map(problems, statuses.values()))

    def watch(self) -> None:
        with suppress(KeyboardInterrupt), Live(console=console, auto_refresh=False) as live:
            while True:
                # In full, the view would be taller than many terminals, and its end would be cut off.
                view = Group(self._view(self._read(), in_full=False), "")
                if console.is_terminal:
                    live.update(view, refresh=True)
                else:
                    console.print(view)
                time.sleep(_WATCH_SECONDS)

    def _read(self) -> Statuses:
        jobs = {account: partial(one.status, patience=report.PATIENCE) for account, one in self._readers.items()}
        return {account: reading.result() for account, reading in at_once(jobs).items()}

    def _view(self, statuses: Statuses, *, in_full: bool) -> RenderableType:
        *_, last = statuses

        def own_view() -> RenderableType:
            name = chosen()
            return report.view(
                statuses[name], self._settings[name], self._reach[name], with_legend=in_full and name == last
            )

        views = in_turn(statuses, own_view)
        if len(views) == 1:
            return views[last]
        parts = [
            Group(Rule(plain(f"Account {account}", "bold"), align="left"), view, "") for account, view in views.items()
        ]
        rows = ([account, self._settings[account].edition.title, *_summary(one)] for account, one in statuses.items())
        of_each = in_turn(statuses, lambda: problems(statuses[chosen()]))
        found = [plain(f"  ! {name}: {one.text}", "red") for name, own in of_each.items() for one in own]
        summary = table(["Account", "Edition", "State", "All streams complete through", "Lag"], rows)
        return Group(*parts, summary) if in_full else Group(summary, *found)

    def _as_json(self, statuses: Statuses) -> dict[str, Any]:
        """Keeps the first account's keys at the top, where a program that knows of only one account finds them."""
        each = in_turn(
            statuses, lambda: report.as_json(statuses[name := chosen()], self._settings[name], self._reach[name])
        )
        if len(each) == 1:
            return next(iter(each.values()))
        found = [problem | {"account": name} for name, own in each.items() for problem in own["problems"]]
        return next(iter(each.values())) | {"healthy": not found, "problems": found, "accounts": each}


def _summary(status: PipelineStatus) -> list[object]:
    ends = [one.positions["complete_through"] or 0 for one in status.state.streams] if status.state else []
    return [
        plain("Unhealthy", "bold red") if problems(status) else plain("Healthy", "bold green"),
        to_text(through) if (through := min(ends, default=0)) else "not yet" if status.state else "unknown",
        f"{status.group.lag:,}" if status.group else "unknown",
    ]


def show(settings: StatusSettings, *, as_json: bool) -> bool:
    """Prints one account's status once, and returns whether it is healthy."""
    return Board({chosen(): settings}).show(as_json=as_json)


def watch(settings: StatusSettings) -> None:
    Board({chosen(): settings}).watch()

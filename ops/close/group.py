"""Closes a period for each of several accounts, and adds their figures up for the group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog

from core.current_account import working_for
from core.errors import Failure
from core.finance.figures import ZERO, Figures
from core.runtime.accounts import Account
from core.runtime.lifecycle import Lifecycle
from core.times import Window, to_text
from ops.close import report, tables
from ops.close.labels import FIGURES, UNKNOWN
from ops.close.language import Phrase
from ops.close.outcome import Outcome
from ops.close.period import title
from ops.close.run import Request, close_period, replacing
from ops.close.settings import CloseSettings
from ops.close.sheets import Column, Table
from ops.close.verdict import headline
from ops.reporting.terminal import console, say, table

_ACCOUNT = Column(Phrase("Account", "账号"), width=16)
_FAILED = Phrase("Could not be closed", "未能结账")
_OF_THE_GROUP = Phrase(
    "{headline}. In yuan. Sales between the accounts are not taken out. Each account's own workbook has its evidence "
    "and defines each figure.",
    "{headline}。单位：元。未抵销账号之间的内部交易。各账号的工作簿中有完整性依据和各项金额的口径。",
)

log = structlog.get_logger()


@dataclass(frozen=True)
class GroupOutcome:
    path: Path
    period: Window
    closed: dict[str, Outcome]
    failed: dict[str, str]  # why, by account

    @property
    def complete(self) -> bool:
        return not self.failed and all(one.verdict.complete for one in self.closed.values())

    @property
    def is_limited(self) -> bool:
        return any(one.verdict.is_limited for one in self.closed.values())

    @property
    def totals(self) -> Figures:
        """Returns the sum of each figure that every account has. A sum of only some would pass for the group's."""
        amounts = [one.totals.amounts for one in self.closed.values()]
        known = [] if self.failed else [name for name in amounts[0] if all(name in own for own in amounts)]
        return Figures.of({name: sum((own[name] for own in amounts), ZERO) for name in known})


def own_path(of_group: Path, account: Account) -> Path:
    return of_group.with_stem(f"{of_group.stem}-{account}") if account else of_group


def close_group(settings: Mapping[Account, CloseSettings], lifecycle: Lifecycle, request: Request) -> GroupOutcome:
    """Writes each account's workbook beside the group's, with the account's name added."""
    group = GroupOutcome(request.path, request.period, {}, {})
    for account, own in settings.items():
        with working_for(account):
            try:
                of_account = request._replace(path=own_path(request.path, account))
                group.closed[str(account)] = close_period(own, lifecycle, of_account)
            except Failure as failure:
                log.error(str(failure))
                group.failed[str(account)] = str(failure)
    with replacing(request) as book:
        book.caption = tables.caption(title(request.period), complete=group.complete)
        book.add(_by_account(group))
        book.add(
            _of_each(
                group, {name: tables.by_shop(one.shop_days) for name, one in group.closed.items()}, tables.by_shop([])
            )
        )
        by_day = {name: tables.by_shop_and_day(one.shop_days) for name, one in group.closed.items()}
        book.add(_of_each(group, by_day, tables.by_shop_and_day([])))
    return group


def show(group: GroupOutcome) -> None:
    for account, outcome in group.closed.items():
        say(f"Account {account}", "bold underline")
        report.show(outcome)
        say()
    say(f"The group, {title(group.period).en}", "bold underline")
    columns = [*(one.totals for one in group.closed.values()), group.totals]
    rows = (
        [name.en, *(report.money(getattr(one, figure)) for one in columns)] for figure, (name, _) in FIGURES.items()
    )
    console.print(table(["Figure", *group.closed, "Group"], rows, numbers_from=1))
    say()
    for account, why in group.failed.items():
        say(f"{account} could not be closed: {why}", "red")
    for account in (name for name, one in group.closed.items() if not one.verdict.complete):
        say(f"{account} is not complete.", "red")
    say(f"Wrote {group.path}")
    report.show_headline(complete=group.complete, is_limited=group.is_limited)


def as_json(group: GroupOutcome) -> dict[str, Any]:
    each = {name: report.as_json(one) for name, one in group.closed.items()}
    return {
        "complete": group.complete,
        "since": to_text(group.period.start),
        "until": to_text(group.period.end),
        "file": str(group.path),
        "totals": report.decimals(group.totals.as_dict()),
        **{
            key: [one | {"account": name} for name, own in each.items() for one in own[key]]
            for key in ("reasons", "notes")
        },
        "accounts": each | {name: {"complete": False, "error": why} for name, why in group.failed.items()},
    }


def _by_account(group: GroupOutcome) -> Table:
    def rows() -> Iterator[Sequence[object]]:
        for name, one in group.closed.items():
            yield [name, one.verdict.headline, one.path.name, *tables.cells(one.totals)]
        yield from ([name, _FAILED, None, *[UNKNOWN] * len(FIGURES)] for name in group.failed)

    about = [Column(Phrase("State", "完整性"), width=52), Column(Phrase("Workbook", "工作簿"), width=30)]
    explanation = _OF_THE_GROUP.fill(headline=headline(complete=group.complete, is_limited=group.is_limited))
    return Table(Phrase("By account", "按账号"), explanation, [_ACCOUNT, *about, *tables.MONEY], rows())


def _of_each(group: GroupOutcome, of_accounts: Mapping[str, Table], empty: Table) -> Table:
    """Joins the accounts' tables of one kind. An account that could not be closed makes the sums unknown."""
    rows: list[list[object]] = [[name, *row] for name, own in of_accounts.items() for row in own.rows]
    rows += [[name, *(UNKNOWN if one.summed else None for one in empty.columns)] for name in group.failed]
    return empty._replace(columns=[_ACCOUNT, *empty.columns], rows=rows, frozen_columns=empty.frozen_columns + 1)

"""Holds the outcome of a run, and prints it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich import box
from rich.console import Console
from rich.table import Table

from chaos.checker import VERDICTS, WRONGLY_MARKED, Verdict

console = Console(highlight=False, markup=False, soft_wrap=True)
if not console.is_terminal:
    console.width = 200  # or a log would get a table with its figures cut off


@dataclass
class Outcome:
    seed: int
    faults: Counter[str] = field(default_factory=Counter)
    figures: dict[str, int] = field(default_factory=dict)
    findings: dict[Verdict, list[str]] = field(default_factory=lambda: {verdict: [] for verdict in VERDICTS})
    false_alarms: list[str] = field(default_factory=list)  # of loss, where no fault destroyed a message
    problems: list[str] = field(default_factory=list)  # all else that fails a run

    @property
    def harmed_orders(self) -> bool:
        return any(self.findings.values())

    @property
    def passed(self) -> bool:
        return not (self.harmed_orders or self.false_alarms or self.problems)

    @property
    def counted(self) -> dict[str, list[str]]:
        return {verdict: self.findings[verdict] for verdict in VERDICTS} | {"false alarms": self.false_alarms}

    @property
    def score(self) -> str:
        return ", ".join(f"{len(found):,} {verdict}" for verdict, found in self.counted.items())

    def complaints(self, most: int | None = None) -> list[str]:
        """Returns what went wrong, with at most `most` lines for each verdict."""
        found = [f"{verdict}: {text}" for verdict, texts in self.counted.items() for text in texts[:most]]
        return found + self.problems


def print_table(outcomes: Sequence[Outcome]) -> None:
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in [*(f"Seed {outcome.seed}" for outcome in outcomes), "In all"]:
        table.add_column(heading, justify="right")

    def row(name: str, numbers: list[int], style: str = "") -> None:
        table.add_row(name, *(f"{number:,}" for number in [*numbers, sum(numbers)]), style=style)

    for kind in sorted({kind for outcome in outcomes for kind in outcome.faults}, key=str.lower):
        row(kind, [outcome.faults[kind] for outcome in outcomes])
    row("Faults", [outcome.faults.total() for outcome in outcomes], "bold")
    table.add_section()
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.figures):
        row(name, [outcome.figures.get(name, 0) for outcome in outcomes])
    table.add_section()
    for verdict in outcomes[0].counted:
        row(verdict.capitalize(), [len(outcome.counted[verdict]) for outcome in outcomes], "bold")
    console.print(table)
    console.print(f"{WRONGLY_MARKED.capitalize()}: {sum(len(one.findings[WRONGLY_MARKED]) for one in outcomes):,}")

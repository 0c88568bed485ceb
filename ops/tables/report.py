"""Reports what `verify` found in a copied table, for people or as JSON."""

from typing import TYPE_CHECKING, Any

from core.words import counted
from ops.reporting.terminal import say

if TYPE_CHECKING:
    from ops.tables.verify import TableTally

_MOST_SHOWN = 50


def show(tally: "TableTally") -> None:
    layout, total = tally.layout, tally.counts.total()
    say(f"{tally.stream}: {counted(tally.source_rows, 'row')} in {layout.table}, {tally.mysql_rows:,} in MySQL", "bold")
    for kind, key, columns in tally.differences[:_MOST_SHOWN]:
        say(
            f"  {_in_words(kind):13}  {', '.join(layout.key)} {key}{': ' if columns else ''}{', '.join(columns)}", "red"
        )
    if total > _MOST_SHOWN:
        say(f"  and {total - _MOST_SHOWN:,} more", "red")
    if tally.in_flight:
        say(f"{tally.in_flight:,} in flight: not yet polled, or still in Kafka.", "yellow")
    if not total:
        say(f"No differences in {counted(tally.source_rows, 'row')}.", "bold green")
        return
    steps = [", ".join(f"{count:,} {_in_words(kind)}" for kind, count in sorted(tally.counts.items())) + "."]
    if tally.repaired:
        repairs = counted(tally.repaired, "repair")
        steps.append(f"Published {repairs}. Verify again when the consumers have caught up.")
    if tally.repaired < total:
        steps.append(f"Add --repair{' --delete' if tally.counts['only_in_mysql'] else ''} to fix them.")
    say(" ".join(steps), "bold red")


def as_json(tally: "TableTally") -> dict[str, Any]:
    return {
        "source_rows": tally.source_rows,
        "mysql_rows": tally.mysql_rows,
        "in_flight": tally.in_flight,
        "missing": tally.counts["missing"],
        "different": tally.counts["different"],
        "only_in_mysql": tally.counts["only_in_mysql"],
        "repaired": tally.repaired,
        "differences": [difference._asdict() for difference in tally.differences],
    }


def _in_words(kind: str) -> str:
    return kind.replace("_in_mysql", " in MySQL")

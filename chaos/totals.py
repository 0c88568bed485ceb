"""Checks at the end of a run that `wdtsync close` gives the totals of the simulated company's own books."""

import json
from dataclasses import asdict
from decimal import Decimal

from chaos.stage import Stage
from sandbox.erp.company.journal import Journal
from sandbox.erp.contract import stamp

_PATIENCE_SECONDS = 120


def compare_with_books(stage: Stage, journal: Journal) -> tuple[dict[str, int], list[str]]:
    """Closes the whole run as one period. Returns figures for the report, and a line for each total that differs."""
    since, until = stage.oldest, int(stage.workload.furthest)
    slot = stage.slot("close", "wdtsync", "close", "--since", stamp(since), "--until", stamp(until), "--json")
    slot.start()
    assert slot.program
    slot.program.wait(_PATIENCE_SECONDS)
    _, brace, rest = slot.program.output.partition("{\n")  # a line of the log never ends in this way
    if not brace:
        raise slot.failure("gave no report")
    report, _ = json.JSONDecoder().raw_decode(brace + rest)
    books = asdict(journal.totals(since, until + 1))
    problems = [
        f"close gives {name} as {report['totals'][name]}, but the books have {amount}"
        for name, amount in books.items()
        if Decimal(report["totals"][name]) != amount
    ]
    problems += [f"close does not call the run complete: {reason}" for reason in report["reasons"]]
    return {f"Yuan of {name.replace('_', ' ')} in the books": int(amount) for name, amount in books.items()}, problems

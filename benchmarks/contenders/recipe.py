"""Times the recipe that Qeasy users run. It never deletes, so lines that leave an order stay in the table."""

import sys
from collections.abc import Sequence

from benchmarks.checksum import HEADERS, LINES
from benchmarks.contenders.loader import timed
from benchmarks.loads import Load, Timings
from benchmarks.sites import Site
from sandbox.erp.contract import TRADE


def run(site: Site, loads: Sequence[Load]) -> Timings:
    settings = {
        "headers": [HEADERS, list(TRADE.header_fields)],
        "lines": [LINES, [*TRADE.line_fields, "header_modified"]],
    }
    return timed(sys.executable, "benchmarks.contenders.recipe_loader", settings, site, loads)

"""Measures how far `complete_through` falls behind when there are many streams or filter codes to poll."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import schemas
from benchmarks.virtual.stage import SWEEP_DELAY, Case, Outcome, Stage, duration
from benchmarks.virtual.workload import Change
from core.errors import Failure
from sandbox.erp.contract import Kind

_OWN_STREAMS = 2
_LAST_MINUTES = 10
_DECLARATION = """
from schemas.declaration import Field, Stream

STREAM = Stream(
    name="{name}",
    noun="document",
    title="单据",
    record="{record}",
    table="{name}",
    enabled=True,
    endpoints={{"direct": "{name}_query.php", "qimen": "wdt.{name}.query"}},
    reply_list="documents",
    page_size=100,
    fields=[
        Field("doc_id", "bigint", "主键"),
        Field("doc_no", "varchar(128)", "单号"),
        Field("modified", "datetime", "最后修改时间"),
    ],
    key="doc_id",
    number="doc_no",
)
"""


@dataclass(frozen=True)
class Streams(Case):
    """Each stream has one new document a second."""

    streams: int = _OWN_STREAMS
    shop_codes: int = 0
    warehouse_codes: int = 0
    minutes: float = 45

    @property
    def name(self) -> str:
        if self.shop_codes or self.warehouse_codes:
            return f"{self.shop_codes} shop codes" if self.shop_codes else f"{self.warehouse_codes} warehouse codes"
        return f"{self.streams} busy streams"

    @property
    def _added(self) -> list[str]:
        return [f"extra{letter}" for letter in ascii_lowercase[: self.streams - _OWN_STREAMS]]

    def prepare(self, folder: Path) -> list[Path]:
        """Declares the streams that the product lacks, in a copy of its declarations."""
        if not self._added:
            return []
        root = folder / "source"
        shutil.copytree(Path(schemas.__file__).parent, root / "schemas")
        for name in self._added:
            declaration = _DECLARATION.format(name=name, record=name.title())
            (root / "schemas/streams" / f"{name}.py").write_text(declaration, "utf-8")
        done = subprocess.run([sys.executable, "-m", "schemas.generator"], cwd=root, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"The generator refused the added streams: {done.stderr}")
        return [root]

    def measure(self, stage: Stage) -> Outcome:
        workload = stage.workload
        workload.open(shops=self.shop_codes or 20, warehouses=self.warehouse_codes or 5)
        kinds = [
            Kind(name, f"{name}_query.php", f"wdt.{name}.query", "documents", "doc_id", "doc_no", "", (), {}, {})
            for name in self._added
        ]
        stage.erp.books.endpoints += kinds
        changes: list[Change] = [workload.order, workload.transfer]
        for change in changes + [partial(workload.document, kind) for kind in kinds]:
            workload.repeat(change, a_second=1)
        filters = {"WDTSYNC_TRADES_SHOP_NO": ",".join(workload.shops)} if self.shop_codes else {}
        if self.warehouse_codes:
            filters["WDTSYNC_TRANSFERS_FROM_WAREHOUSE_NO"] = ",".join(workload.warehouses)
        stage.start_pipeline(None, **filters)

        looks = [(now, stage.behind()) for now in stage.every(5, minutes=self.minutes)]
        if (listed := len(stage.rows("SELECT stream FROM @sync_status"))) != self.streams:
            raise Failure(f"sync_status lists {listed} streams, and not {self.streams}.")
        late = [behind.complete for now, behind in looks if now > looks[-1][0] - 60 * _LAST_MINUTES]
        # It moves at under half the speed of time, and not because the sweep has yet to begin.
        frozen = late[-1] - max(late[0], SWEEP_DELAY) > 60 * _LAST_MINUTES / 2
        complete, landed = max(one.complete for _, one in looks), max(one.landed for _, one in looks)
        figures = {
            f"`complete_through` behind at worst, with {self.name}": (
                f"frozen ({duration(complete)} at the end)" if frozen else duration(complete)
            ),
            f"`landed_through` behind at worst, with {self.name}": duration(landed),
        }
        calls = stage.calls_a_minute(stage.since)
        return Outcome(figures, {"complete": complete, "landed": landed, "frozen": frozen, "calls_a_minute": calls})

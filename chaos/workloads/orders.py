"""Places and edits orders in the simulated ERP during a campaign.

A later edit would hide a lost version. So only a small pool of orders is ever open, and those that drop out of it
keep their last version for good, whichever fault was under way when it was made.
"""

from collections.abc import Callable

from chaos.plan import Plan
from chaos.workloads.workload import Workload
from sandbox.erp.contract import TRADE, Kind, Record, unstamp
from sandbox.erp.sales import IN_REVIEW
from sandbox.erp.server import SimulatedErp

# An open order waits about this long between edits, so that most of its versions are seen.
_POOL_SECONDS = 18
_HISTORY_POOL = 100
_PAST_SALES = 4
_SHARE_OF_TRANSFERS = 0.1


class OrderWorkload(Workload):
    def __init__(self, erp: SimulatedErp, plan: Plan) -> None:
        super().__init__(erp, plan)
        self._shop_to_hide = plan.shop_to_hide
        self._sales = erp.business.sales
        self._transfers = erp.business.transfers
        self._to_archive: list[int] = []
        self._to_revive: list[int] = []

    def write_history(self, steps: int, start: int, end: int) -> None:
        """Writes past orders. Half are thinly spread, and half fall in a few sales that fill several pages an hour."""
        rng = self._rng
        sales = [rng.uniform(start, end - 600) for _ in range(_PAST_SALES)]
        moments = [rng.uniform(start, end) for _ in range(steps // 2)]
        moments += [rng.choice(sales) + rng.uniform(0, 600) for _ in range(steps // 2)]
        for at in sorted(moments):
            self._step(at, _HISTORY_POOL)
        ids = [entry.id for entry in self._books.entries(TRADE) if entry.id not in self._sales.open]
        rng.shuffle(ids)
        closed = [i for i in ids if self._books.get(TRADE, i)["trade_status"] in ("5", "110")]
        self._to_revive = [i for i in ids if i not in closed][: len(ids) // 4]
        # A count does not see an order that we lack and that is archived, and a run is too short to read all windows.
        closed = [i for i in closed if self._books.get(TRADE, i)["shop_no"] != self._shop_to_hide]
        for trade_id in closed[::2]:
            self._books.archive(trade_id)
        self._to_archive = closed[1::2]

    def write_late_rows(self, count: int, seconds: float) -> None:
        """Writes new orders, and last edits of open ones, that show up only now with a `modified` in the past."""
        with self._books.lock:
            at = self._late(seconds)
            for _ in range(count):
                self._sales.open.remove(self._sales.place(at))
            self._edit_for_the_last_time(count, at)

    def write_old_orders(self, count: int, start: int, end: int) -> None:
        with self._books.lock:
            for _ in range(count):
                self._sales.open.remove(self._sales.place(self._rng.uniform(start, end)))

    def bulk_edit(self, count: int) -> int:
        with self._books.lock:
            return self._edit_for_the_last_time(count, self._now())

    def merge_away(self, is_suitable: Callable[[int], bool]) -> bool:
        """Makes one merge. The many merges of ordinary trading cancel the order, or the audit could not keep up."""
        with self._books.lock:
            if self._is_paused or (now := self._now()) < self.furthest:
                return False
            by_shop: dict[str, Record] = {}
            for trade_id in filter(is_suitable, self._rng.sample(self._sales.open, len(self._sales.open))):
                order = self._books.get(TRADE, trade_id)
                if (
                    order["trade_status"] == IN_REVIEW
                    and (other := by_shop.setdefault(order["shop_no"], order)) != order
                ):
                    self._books.quirks.merged_away_order = "vanishes"
                    self._sales.merge(order, other, now)
                    self._books.quirks.merged_away_order = "cancelled"
                    return True
            return False

    def in_use(self, kind: Kind) -> set[int]:
        return {*self._sales.open, *self._to_revive, *self._to_archive} if kind is TRADE else {*self._transfers.open}

    def delete(self, kind: Kind, document_id: int) -> None:
        self._books.remove(kind, document_id)

    def _live_step(self) -> None:
        now, chance = self._now(), self._rng.random()
        if now < self.furthest:
            # The clock was set back. An edit now could make an order's own `modified` go backwards.
            self._sales.place(now)
        elif chance < 0.002 and self._to_archive:
            self._books.archive(self._to_archive.pop())
        elif chance > 0.99 and self._to_revive:
            self._remark(self._to_revive.pop(), now)  # which takes it out of the backfill's range
        else:
            self._step(now, self._rate * _POOL_SECONDS)

    def _step(self, at: float, pool: int) -> None:
        rng = self._rng
        desk = self._transfers if rng.random() < _SHARE_OF_TRANSFERS else self._sales
        pool = int(pool * _SHARE_OF_TRANSFERS) if desk is self._transfers else pool
        if rng.random() < 0.7 * min(1, 2 * len(desk.open) / pool):
            desk.move_on(rng.choice(desk.open), at)
        else:
            desk.place(at)
        del desk.open[:-pool]

    def _edit_for_the_last_time(self, count: int, at: float) -> int:
        candidates = self._sales.open[: 2 * count]
        chosen = [i for i in candidates if unstamp(self._books.get(TRADE, i)["modified"]) <= at][:count]
        for trade_id in chosen:
            self._sales.open.remove(trade_id)
            self._remark(trade_id, at)
        return len(chosen)

    def _remark(self, trade_id: int, at: float) -> None:
        order = self._books.get(TRADE, trade_id)
        version = str(int(order["version_id"]) + 1)
        for line in order["goods_list"]:  # the lines change too, or a tear would not show
            line["remark"] = f"第 {version} 版"
        self._books.save(TRADE, order | {"version_id": version, "cs_remark": f"第 {version} 版"}, at)

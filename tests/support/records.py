"""Small records with only what a test cares about."""

from core.settings.privacy import PrivacySettings
from core.times import Window
from producer.cleaning.cleaner import Cleaner
from sandbox.erp.contract import TRADE, TRANSFER, stamp, unstamp
from sandbox.erp.gate import SID
from schemas.streams.products import PRODUCTS
from schemas.streams.stock import STOCK
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS

TEN = unstamp("2025-03-01 10:00:00")
HOUR = Window(TEN, TEN + 3599)
NEXT_HOUR = Window(HOUR.end + 1, HOUR.end + 3600)
ONE_WINDOW = HOUR.first(3599)  # its question reaches a second further


def trade(trade_id, lines=(1,), **fields):
    goods = [line if isinstance(line, dict) else {"rec_id": str(line), "num": "1.0000"} for line in lines]
    return {"trade_id": str(trade_id), "trade_no": f"JY{trade_id}", "goods_list": goods} | fields


def transfer(transfer_id, status=40, lines=(1,), **fields):
    details = [{"rec_id": str(line), "num": "1.0000"} for line in lines]
    header = {"transfer_id": str(transfer_id), "transfer_no": f"TF{transfer_id}", "status": str(status)}
    return header | {"details_list": details} | fields


def place(erp, record, at=TEN):
    erp.books.save(TRADE if "goods_list" in record else TRANSFER, record, at)


def place_trades(erp, seconds, first_id=1):
    """One order for each of `seconds`. Returns their ids."""
    ids = range(first_id, first_id + len(seconds))
    for trade_id, second in zip(ids, seconds, strict=True):
        place(erp, trade(trade_id), second)
    return set(ids)


def order(record, at=TEN, fetched_at=0, sid=SID):
    """As the poller would publish it."""
    stream = TRADES if "goods_list" in record else TRANSFERS
    return Cleaner(stream, sid, PrivacySettings()).clean(record | {"modified": stamp(at)}, fetched_at)


def stock_row(spec_no, at, stock_num, *, fetched_at=None, **fields):
    """As the poller would publish it, by default a second after the change."""
    record = {"warehouse_no": "WH01", "spec_no": spec_no, "stock_num": stock_num, "cost_price": "2.5"} | fields
    fetched_at = at + 1 if fetched_at is None else fetched_at
    return Cleaner(STOCK, SID, PrivacySettings()).clean(record | {"modified": stamp(at)}, int(fetched_at * 10**6))


def product(*skus, at=TEN, fetched_at=0, **fields):
    """As the poller would publish what an old release sends. Each SKU is its code, its time and more fields."""
    spec_list = [{"spec_no": code, "spec_modified": stamp(changed)} | dict(*more) for code, changed, *more in skus]
    record = {"goods_id": "1", "goods_no": "G1", "goods_modified": stamp(at), "spec_list": spec_list} | fields
    return Cleaner(PRODUCTS, SID, PrivacySettings()).clean(record, fetched_at)

"""The ERP's time: ours, corrected by the `Date` header of its replies."""

import time
from datetime import UTC
from email.utils import parsedate_to_datetime


class ErpClock:
    def __init__(self) -> None:
        self.offset = 0.0
        self.has_seen_a_date = False

    def at(self, our_time: float) -> float:
        return our_time + self.offset

    def now(self) -> float:
        return self.at(time.time())

    def offset_shown_by(self, date: str, sent: float, received: float) -> float:
        """`Date` is whole seconds, stamped some time during the call, so it only bounds the offset."""
        try:
            moment = parsedate_to_datetime(date)
        except (ValueError, OverflowError):
            return self.offset
        self.has_seen_a_date = True
        stamped = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        least, most = stamped - received, stamped + 1 - sent
        # Falling back to the lower bound errs early, which costs delay and never an order.
        return next((offset for offset in (self.offset, 0.0) if least <= offset <= most), least)

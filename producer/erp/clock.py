"""The ERP's time: ours, corrected by the `Date` header of its replies."""

import time
from email.utils import mktime_tz, parsedate_tz


class ErpClock:
    def __init__(self) -> None:
        self.offset = 0.0

    def at(self, our_time: float) -> float:
        return our_time + self.offset

    def now(self) -> float:
        return self.at(time.time())

    def offset_shown_by(self, date: str, sent: float, received: float) -> float:
        """`Date` is whole seconds, stamped some time during the call, so it only bounds the offset."""
        if not (parsed := parsedate_tz(date)):
            return self.offset
        least, most = mktime_tz(parsed) - received, mktime_tz(parsed) + 1 - sent
        # Falling back to the lower bound errs early, which costs delay and never an order.
        return next((offset for offset in (self.offset, 0.0) if least <= offset <= most), least)

"""Tells the ERP's time: this machine's, corrected by the `Date` header of the ERP's replies."""

import math
import time
from collections import deque
from datetime import UTC
from email.utils import parsedate_to_datetime

_LEAST_MARGIN, _MOST_MARGIN = 15, 600
_MARGIN_SECONDS = 3600


class ErpClock:
    def __init__(self) -> None:
        self.has_seen_a_date = False
        self._offset = 0.0
        self._earlier: deque[tuple[float, float]] = deque(maxlen=1000)  # until when each former offset held
        self._margin, self._margin_set_at = 0, -math.inf

    @property
    def offset(self) -> float:
        return self._offset

    @offset.setter
    def offset(self, seconds: float) -> None:
        if seconds != self._offset:
            self._earlier.append((time.monotonic(), self._offset))
            self._offset = seconds

    def at(self, our_time: float, *, for_at_least: float = 0) -> float:
        """Turns our time into the ERP's. With `for_at_least`, a jump ahead counts only after so many seconds."""
        now, offset = time.monotonic(), self._offset
        if for_at_least:
            offset = min([offset, *(former for until, former in list(self._earlier) if until > now - for_at_least)])
        return our_time + offset - self._current_margin()

    def now(self) -> float:
        return self.at(time.time())

    def hold_back(self) -> None:
        """Runs later for a while, for an ERP that says that our past is its future."""
        self._margin = min(max(2 * self._current_margin(), _LEAST_MARGIN), _MOST_MARGIN)
        self._margin_set_at = time.monotonic()

    def _current_margin(self) -> int:
        return self._margin if time.monotonic() < self._margin_set_at + _MARGIN_SECONDS else 0

    def offset_shown_by(self, date: str, sent: float, received: float) -> float:
        """Returns the offset that fits a reply's `Date`. That is whole seconds, from any moment of the call."""
        try:
            moment = parsedate_to_datetime(date)
        except (ValueError, OverflowError):
            return self.offset
        self.has_seen_a_date = True
        stamped = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        least, most = stamped - received, stamped + 1 - sent
        # Falling back to the lower bound errs early, which costs delay and never an order.
        return next((offset for offset in (self.offset, 0.0) if least <= offset <= most), least)

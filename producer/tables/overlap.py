"""Chooses the time from which a table's changes are read. Too early reads rows twice, and too late would lose one."""

from datetime import datetime, timedelta

from core.tables.cursor import Watermark


def read_from(
    last: Watermark, now: Watermark, overlap: timedelta, *, only_dates: bool, unit: timedelta = timedelta.resolution
) -> datetime | None:
    """Returns the earliest `updated` to ask for, or None to read every row.

    A row appears only when its transaction commits, which may be up to `overlap` after the time in its `updated`.
    The caller rounds the result down to a whole `unit`.
    """
    if last.newest is None:
        return None
    # The source's clock may have been put back since, by an hour at the end of summer time.
    clock = min(last.clock, now.clock - timedelta(seconds=now.our_time - last.our_time))
    # Whoever stamps the rows may be in a zone behind the server's. Then only the stamps themselves are a guide.
    if last.newest_since and last.clock - last.newest_since < overlap:
        by_stamps = last.newest - overlap
    else:
        by_stamps = last.newest + (timedelta(days=1) if only_dates else unit)
    # There, a date alone can stay yesterday's for hours.
    return min(clock - overlap - timedelta(days=1 if only_dates else 0), by_stamps)

"""Reads the ERP as a short script would. It runs in dlt's venv too, so it imports only `requests`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import requests

Order = dict[str, Any]

BLANKS = frozenset(["", "0000-00-00 00:00:00"])
_PAGE_SIZE = 100
_HOUR, _SECOND = timedelta(hours=1), timedelta(seconds=1)


def pages(url: str, window: str) -> Iterator[list[Order]]:
    start, last = map(datetime.fromisoformat, window.split("/"))
    with requests.Session() as session:
        session.trust_env = False  # never through a proxy
        while start <= last:
            hour = {"start_time": str(start), "end_time": str(start + _HOUR - _SECOND)}
            for number in count():
                form = {"method": "wdt.trade.query", "page_no": number, "page_size": _PAGE_SIZE, **hour}
                page = session.post(url, form, timeout=60).json()["response"]
                yield page["trades"]
                if (number + 1) * _PAGE_SIZE >= page["total_count"]:
                    break
            start += _HOUR

"""Counts a period's documents by the date that they are booked on, in the ERP and in MySQL."""

import math

from pymysql.cursors import Cursor

from core.state.holdings import Holdings
from core.times import Window
from producer.connections import Connections
from producer.windows.extractor import Extractor
from producer.windows.reader import queries_for
from schemas.declaration import Stream


class BusinessDates:
    """Serves a stream that declares a `business_date`. With `archive`, it asks the ERP's archive too."""

    def __init__(self, connections: Connections, stream: Stream, *, archive: bool = True) -> None:
        self._stream = stream = stream.by_business_date
        self._queries = len(queries_for(stream, connections.settings, archive=archive))
        self._extractor = Extractor(connections, stream, archive=archive)
        filters = connections.settings.of_stream(stream.name).filters(stream)
        self._holdings = Holdings(connections.database, stream, filters)

    def calls_to_count(self, period: Window) -> int:
        halvings = max(math.ceil(math.log2(period.seconds / self._stream.longest_window)), 0)
        return self._queries << halvings

    def count_in_erp(self, period: Window) -> int:
        """Returns the ERP's count for a period of two seconds or more."""
        return self._extractor.count(period) + self._extractor.count(period, archive=True)

    def count_in_mysql(self, sql: Cursor, period: Window) -> int:
        """Counts the documents that the filters let through, except those that are deleted or suspected of it."""
        return self._holdings.count(sql, period)

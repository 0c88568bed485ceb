"""Compares the ERP's orders with MySQL, window by window, and with `repair` publishes those that differ."""

from collections.abc import Callable, Sequence

from core.model.orders import Order, Row
from core.state.cursors import LIVE, saved_position
from core.state.differences import Comparison, compare, stored_rows
from core.state.holdings import in_window
from core.state.in_flight import Published
from core.times import LAST_SECOND, Window, to_second, to_text
from ops.verify.backlog import Backlog
from ops.verify.claim import Claim
from ops.verify.findings import Finding, Tally, describe
from producer.cleaning.cleaner import Unusable
from producer.connections import Connections, Horizon
from producer.lookup import look_up, publish_one
from producer.windows.extractor import Extractor
from producer.windows.proof import Sighting
from producer.windows.reader import WindowResult
from schemas.declaration import DELETED_AT, Stream

_MAY_BE_UNREAD = "it may be deleted, or may have a status that wdtsync does not read"
_MOST_IMPORTED_LISTED = 1000  # a column that the old tables lack makes every one differ


class Verifier(Extractor):
    """Compares orders with MySQL. It publishes only with `repair`, and then only those that differ or were imported."""

    def __init__(
        self, connections: Connections, stream: Stream, since: int, horizon: Horizon, *, archive: bool, repair: bool
    ) -> None:
        super().__init__(connections, stream, archive=archive, quiet=True)
        self.total = Tally(stream, since, horizon)
        self.through = since - 1
        self.orders = 0
        self.only_in_mysql: set[int] = set()  # in MySQL with a `modified` at which the ERP did not show them
        self._imported_differing = 0
        self._archive = archive
        self._repair = repair
        self._backlog = Backlog(connections.kafka, connections.database, stream.name)
        self._claim = Claim.if_imported(connections, stream.name, since) if repair and archive else None
        self._settled: set[int] = set()  # not equal, and so maybe in MySQL under another `modified`
        # With several passes, or a window on another time, one order can come in several windows.
        self._may_repeat = len(stream.passes) > 1 or not stream.window_is_on_time
        self._judged: set[int] = set()
        self._begin()

    def verify_window(self) -> bool:
        """Verifies the next window, or returns False if none is left. It is safe to repeat after a failure."""
        if not (published := self.publish_window(self.through + 1, self.total.horizon, save=self._save)):
            return False
        stored = self._stored_ids(published.window) - self._judged
        self.only_in_mysql = (self.only_in_mysql | stored) - self._seen - self._settled
        if self._may_repeat:
            self._judged |= self._seen
        self._tally.unproven = published.unproven
        self.total.add(self._tally)
        self.through = published.window.end
        self.orders += published.records
        return True

    def thin_out_only_in_mysql(self) -> None:
        """Drops from `only_in_mysql` the orders that were just edited, which is true of most.

        It reads ahead of the poller to find them, but only if that costs fewer calls than asking for each.
        """
        self._begin()
        unread = Window(max(self.through + 1, self._unread_from), self.connections.horizon(1)())
        if len(self.only_in_mysql) <= 2 + unread.seconds / self.stream.longest_window:
            return

        def excuse(order: Order, _: bytes) -> None:
            if order.id in self.only_in_mysql:
                self.only_in_mysql.remove(order.id)
                self._excuse_stored(order.id, self.total)

        start = unread.start
        while start <= unread.end:
            start = self.read(Window(start, unread.end), excuse).window.end + 1

    def settle_only_in_mysql(self, order_id: int) -> None:
        """Asks the ERP by number for an order that only MySQL had. It is safe to repeat after a failure."""
        self._begin()
        connections, stream = self.connections, self.stream
        self._backlog.refresh()
        with connections.database.snapshot() as sql:
            header, lines = stored_rows(connections.database, sql, stream, [order_id])[order_id]
        if order_id in self._backlog:
            self._excuse_stored(order_id, self._tally)
        elif header is None and lines:
            self._tally.findings.append(Finding("only_in_mysql", order_id, None, None, reason="lines with no header"))
        elif header and DELETED_AT not in header and self._belongs_in_range(header):
            number = header.get(stream.number)
            if not self._judge_by_number(order_id, number):
                reason = None if stream.look_up_is_confirmed else _MAY_BE_UNREAD
                self._tally.findings.append(
                    Finding("only_in_mysql", order_id, number, header[stream.time], reason=reason)
                )
                self._tally.count(mysql=header)
        self.total.add(self._tally)

    def _belongs_in_range(self, header: Row) -> bool:
        moment = header.get(self.stream.counted_by.field if self.stream.counted_by else self.stream.time)
        return moment is not None and to_second(moment) in self.total.range

    def _save(self, published: Published) -> None:
        if self._claim and not (published.unproven or any(one.kind == "unusable" for one in self._tally.findings)):
            self._claim.extend(published)
        self.connections.note_in_flight("repair", published)

    def _begin(self) -> None:
        """Starts a fresh tally, so that work which is repeated after a failure counts once."""
        connections = self.connections
        self._tally = self.total.blank()
        self._seen: set[int] = set()
        # Before the ERP is asked: a version that it then shows up to here was there for the poller to read.
        with connections.database.transaction() as sql:
            live = saved_position(connections.database, sql, self.stream.name, LIVE)
        self._unread_from = live.through + 1 if live else LAST_SECOND

    def read_and_send(self, wanted: Window) -> WindowResult:
        """Compares one window with MySQL, and sends only what a repair needs."""
        self._begin()
        outranked: list[Comparison] = []

        def judge(orders: list[Order]) -> None:
            if self._may_repeat:
                newest = {order.id: order for order in orders}.values()
                orders = [one for one in newest if one.id not in self._seen and one.id not in self._judged]
            self._seen.update(order.id for order in orders)
            for compared in self._differing(orders, self._send_with_window):
                if compared.held and compared.held > compared.order.version and not compared.has_landed:
                    outranked.append(compared)
                else:
                    self._note(compared, self._send_with_window)

        result = self.read_in_batches(wanted, judge)
        return result.with_doubts_of(map(self._look_again, outranked))

    def _differing(self, orders: Sequence[Order], confirm: Callable[[Order], None]) -> list[Comparison]:
        """Counts those that are equal or in flight, and returns the rest."""
        connections = self.connections
        least_status = connections.settings.min_statuses()[self.stream.name]
        comparisons = compare(connections.database, orders, least_status)
        if suspects := [one.order for one in comparisons if not one.equal]:
            self._backlog.refresh()
            comparisons = [one for one in comparisons if one.equal] + compare(
                connections.database, suspects, least_status
            )
        differing = []
        for one in comparisons:
            # Whatever the tables hold now, an imported version may be under it or on its way.
            if self._claim and not one.has_landed and (one.equal or one.order.id in self._backlog):
                confirm(one.order)
            if one.equal:
                self._tally.count(erp=one.expected.header, mysql=one.stored.header)
                continue
            # Millions of imported orders may differ, nearly all under the ERP's own `modified`.
            if not (one.is_imported and (one.stored.header or {}).get(self.stream.time) == one.order.modified):
                self._settled.add(one.order.id)
            unread = to_second(one.order.modified) >= self._unread_from and not one.has_landed
            if unread or one.order.id in self._backlog:
                inside = to_second(one.order.modified) in self.total.range
                self._tally.count_in_flight(one.order.header if inside else one.stored.header or one.order.header)
            else:
                differing.append(one)
        return differing

    def _look_again(self, compared: Comparison) -> WindowResult:
        """Reads an order's second again, because MySQL has a newer version.

        Either an edit has landed since we read the order, or its `modified` went backwards.
        """
        order, unchanged = compared.order, False

        def spot(again: Order, _: bytes) -> None:
            nonlocal unchanged
            unchanged |= again.digest == order.digest

        second = to_second(order.version.modified)
        tally, self._tally = self._tally, self.total.blank()  # an unusable record counts once
        result = self.read(Window(second, second), spot)
        self._tally = tally
        if unchanged:
            self._note(compared, self._send_with_window)
        else:
            tally.count_in_flight(order.header)
        return result

    def _judge_by_number(self, order_id: int, number: str | None) -> bool:
        """Returns whether the ERP has the order after all."""
        try:
            found = look_up(self.connections, [self.stream], number, archive=self._archive) if number else None
        except Unusable as problem:
            self._tally.findings.append(Finding("unusable", order_id, number, None, reason=str(problem)))
            return True
        if not found or found.order.id != order_id:
            return False
        for compared in self._differing([found.order], self._send_alone):
            if compared.held and compared.held.fetched_at > found.order.version.fetched_at:
                self._tally.count_in_flight(compared.stored.header or found.order.header)
            else:
                self._note(compared, self._send_alone)
        return True

    def _note(self, compared: Comparison, publish: Callable[[Order], None]) -> None:
        if self._repair:
            publish(compared.order.above(compared.held))
        self._imported_differing += compared.is_imported
        if compared.is_imported and self._imported_differing > _MOST_IMPORTED_LISTED:
            self._tally.unlisted += 1
        else:
            self._tally.findings.append(describe(compared, repaired=self._repair))
        self._tally.count(erp=compared.expected.header, mysql=compared.stored.header)

    def _send_with_window(self, order: Order) -> None:
        self.send(order, order.encode())

    def _send_alone(self, order: Order) -> None:
        publish_one(self.connections, order, "repair")

    def _excuse_stored(self, order_id: int, tally: Tally) -> None:
        with self.connections.database.snapshot() as sql:
            if header := stored_rows(self.connections.database, sql, self.stream, [order_id])[order_id].header:
                tally.count_in_flight(header)

    def _stored_ids(self, window: Window) -> set[int]:
        """Returns the orders that have rows in the window, except those that are marked as deleted."""
        database, stream = self.connections.database, self.stream
        if not (stream.window_is_on_time or stream.number):
            return set()  # such a row may belong to another window, and only a look-up by number could tell
        key, headers = stream.key, database.table(stream.table)
        # If `modified` says nothing of the window, only lines that have lost their header are found by it.
        unfit = f"t.{key}" if stream.counted_by else f"t.{DELETED_AT}"
        selects = [f"SELECT {key} FROM {headers} t WHERE {in_window(stream, 't')} AND t.{DELETED_AT} IS NULL"] + [
            f"SELECT {key} FROM {database.table(stream.table_of(lines))} l LEFT JOIN {headers} t USING ({key}) "
            f"WHERE l.header_modified BETWEEN %s AND %s AND {unfit} IS NULL"
            for lines in stream.lines
        ]
        with database.transaction() as sql:
            sql.execute(
                " UNION ".join(selects),
                [to_text(window.start), to_text(window.end)] * len(selects),
            )
            return {order_id for (order_id,) in sql.fetchall()}

    def on_unusable(self, sighting: Sighting, wanted: Window, reason: str) -> None:
        """Notes the record as a finding, and makes no dead letter."""
        order_id, record = self.cleaner.id_of(sighting.record), sighting.record
        number, modified = (self.cleaner.peek(record, name) for name in (self.stream.number, self.stream.time))
        self._tally.findings.append(Finding("unusable", order_id, number, modified, reason=reason))
        self._seen.update([order_id] if order_id else [])

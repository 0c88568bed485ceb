"""Publishes orders as a JDBC sink needs them: a topic for each table, and a keyed message for each row."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, Message, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.checksum import HEADERS, LINES
from benchmarks.sites import Site
from core.errors import Failure
from sandbox.erp.contract import NO_DATE, TRADE, Record


@dataclass(frozen=True)
class Table:
    name: str
    key: tuple[str, ...]
    fields: dict[str, str]

    def schema(self, names: Iterable[str]) -> str:
        """Returns Connect's schema. Decimals and dates stay text, which is faster than Connect's logical types."""
        fields = [
            {"field": name, "type": "int64" if self.fields[name] == "integer" else "string"}
            | {"optional": name not in self.key}
            for name in names
        ]
        return json.dumps({"type": "struct", "name": self.name, "optional": True, "fields": fields})


_HEADERS = Table(HEADERS, ("trade_id",), TRADE.header_fields)
_LINES = Table(LINES, ("trade_id", "rec_id"), TRADE.line_fields | {"header_modified": "datetime"})
TABLES = (_HEADERS, _LINES)


class FlatTopics:
    def __init__(self, site: Site, partitions: int) -> None:
        self.messages = 0
        self._prefix, self._partitions = site.name, partitions
        self._line_ids: dict[int, set[int]] = {}
        self._errors: list[KafkaError] = []
        client: dict[str, Any] = {"bootstrap.servers": site.kafka.address}
        admin = AdminClient(client)
        for created in admin.create_topics([NewTopic(self.topic(table), partitions) for table in TABLES]).values():
            created.result()
        self._producer = Producer(client | {"compression.type": "lz4", "linger.ms": 100})

    def topic(self, table: Table) -> str:
        return f"{self._prefix}.{table.name}"

    def fill(self, orders: Iterable[Record]) -> None:
        vanished = []
        for order in orders:
            trade_id, line_ids = order["trade_id"], {line["rec_id"] for line in order["goods_list"]}
            self._send(_HEADERS, order)
            for line in order["goods_list"]:
                self._send(_LINES, line | {"header_modified": order["modified"]})
            gone = self._line_ids.get(trade_id, line_ids) - line_ids
            vanished += [{"trade_id": trade_id, "rec_id": line_id} for line_id in gone]
            self._line_ids[trade_id] = line_ids
        # Last, since a tombstone among the upserts would cut the sink's batch short.
        for key in vanished:
            self._send(_LINES, key, tombstone=True)
        if self._producer.flush(60) or self._errors:
            raise Failure(f"Could not fill the sink's topics: {self._errors[:1] or 'timed out'}")

    def close(self) -> None:
        self._producer.close()

    def _send(self, table: Table, row: Record, *, tombstone: bool = False) -> None:
        filled = {name: row[name] for name in table.fields if row.get(name) not in (None, "", NO_DATE)}
        self._producer.produce(
            self.topic(table),
            key=_encoded({name: row[name] for name in table.key}),
            value=None if tombstone else _encoded(filled),
            partition=row["trade_id"] % self._partitions,
            on_delivery=self._delivered,
        )
        self._producer.poll(0)
        self.messages += 1

    def _delivered(self, error: KafkaError | None, _: Message) -> None:
        if error:
            self._errors.append(error)


def _encoded(row: Record) -> bytes:
    return json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode()

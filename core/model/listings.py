"""Holds one shop or warehouse as the ERP lists it, and decodes the Kafka message of any declared stream."""

from dataclasses import dataclass

from core.model import avro
from core.model.orders import Order, Row
from schemas.declaration import Directory
from schemas.editions import ENTERPRISE, Edition


@dataclass(frozen=True)
class Listing:
    stream: Directory
    sid: str
    fetched_at: int  # Unix microseconds, by the ERP's clock
    header: Row

    @property
    def number(self) -> str:
        return str(self.header[self.stream.key])

    def encode(self) -> bytes:
        return self.stream.schema.encode({"sid": self.sid, "fetched_at": self.fetched_at} | self.header)


def decode_message(stream: str, message: bytes, edition: Edition = ENTERPRISE) -> Order | Listing:
    if stream in edition.streams:
        return Order.decode(edition.streams[stream], message)
    directory = edition.directories[stream]
    record = avro.decode(directory.schema_name, message)
    return Listing(directory, record.pop("sid"), record.pop("fetched_at"), record)

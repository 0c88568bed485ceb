"""Holds what differs between source databases: sessions, clocks, catalogues, and how their types become MySQL's."""

from producer.tables.dialects.mysql import Mysql
from producer.tables.dialects.oracle import Oracle
from producer.tables.dialects.portable import Dialect
from producer.tables.dialects.postgresql import Postgresql
from producer.tables.dialects.sqlserver import SqlServer
from producer.tables.shape import SqlType
from producer.tables.verbatim import Expression

__all__ = ["DIALECTS", "Dialect", "Expression", "SqlType"]

DIALECTS: dict[str, Dialect] = {"mysql": Mysql(), "postgresql": Postgresql(), "mssql": SqlServer(), "oracle": Oracle()}

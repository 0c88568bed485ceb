"""SQL Server and Oracle, of which no server is at hand. Their statements are compiled, and never run."""

from contextlib import contextmanager
from datetime import datetime

import pytest
import sqlalchemy as sa
from pydantic import SecretStr
from sqlalchemy.dialects import mssql, oracle

from core.errors import SettingsError
from core.tables.settings import TableSettings
from producer.tables.dialects import DIALECTS
from producer.tables.planning import Plan
from producer.tables.queries import SourceTable
from producer.tables.shape import Shape
from producer.tables.source import SourceDatabase


class _Compiled(Exception):
    pass


class _Compiler:
    """Stands for a source, and raises the text of the first statement that it is given."""

    def __init__(self, name, sqlalchemys):
        self.dialect, self._sqlalchemys = DIALECTS[name], sqlalchemys

    @contextmanager
    def transaction(self):
        yield self

    def execute(self, statement, **_):
        compiled = statement.compile(dialect=self._sqlalchemys, compile_kwargs={"render_postcompile": True})
        raise _Compiled(" ".join(str(compiled).split()), list(compiled.params.values()))

    scalar = execute


def _table(name, sqlalchemys, types):
    source = _Compiler(name, sqlalchemys)
    columns = {column: source.dialect.column(kind) for column, kind in types.items()}
    shape = Shape("erp", "ITEM", columns, ["ORG", "CODE"], [], set())
    settings = TableSettings(table="erp.ITEM", updated="AT", where="ORG = 1")
    return SourceTable(source, shape, Plan("goods", settings, shape).layout(None))


def _sql(read):
    with pytest.raises(_Compiled) as raised:
        list(read() or ())
    return raised.value.args


def test_sql_servers_types_and_statements():
    types = {
        "ORG": (mssql.TINYINT(), "tinyint unsigned"),
        "CODE": (mssql.NVARCHAR(20), "varchar(20)"),
        "NOTE": (mssql.NVARCHAR(), "longtext"),
        "OLD": (mssql.NTEXT(8), "longtext"),
        "PRICE": (mssql.MONEY(), "decimal(19,4)"),
        "SOLD": (mssql.BIT(), "tinyint(1)"),
        "GUID": (mssql.UNIQUEIDENTIFIER(), "char(36)"),
        "MADE": (mssql.DATETIME(), "datetime(3)"),
        "STAMP": (mssql.TIMESTAMP(), "binary(8)"),
        "PHOTO": (mssql.VARBINARY(), "longblob"),
        "AT": (mssql.DATETIMEOFFSET(), "varchar(27)"),
    }
    sqlalchemys = mssql.pymssql.dialect()
    table = _table("mssql", sqlalchemys, {name: kind for name, (kind, _) in types.items()})
    assert table.layout.types == {name: target for name, (_, target) in types.items()}
    page, _ = _sql(lambda: table.after('["1","a"]', 20))
    assert page.startswith("SELECT TOP 20 CAST(erp.[ITEM].[ORG] AS NVARCHAR(max)) AS c0")
    assert "CAST(CAST(erp.[ITEM].[PRICE] AS DECIMAL(19, 4)) AS NVARCHAR(max))" in page
    assert "convert(VARCHAR(27), CAST(switchoffset(erp.[ITEM].[AT], '+08:00') AS DATETIME2), 121)" in page
    assert "WHERE (ORG = 1 ) AND" in page
    assert " IN " not in _sql(lambda: table.with_keys(['["1","a"]', '["1","b"]']))[0]
    assert "2026-01-05 10:00:00 +08:00" in _sql(lambda: table.changed(datetime.fromisoformat("2026-01-05 10:00")))[1]
    assert "TOP 1" in _sql(table.require_unique_key)[0]


def test_oracles_types_and_statements():
    types = {
        "ORG": (oracle.NUMBER(10, 0), "bigint"),
        "CODE": (oracle.VARCHAR2(20), "varchar(20)"),
        "PRICE": (oracle.NUMBER(20, 8), "decimal(20,8)"),
        "ANY": (oracle.NUMBER(), "decimal(65,30)"),
        "COUNT": (sa.INTEGER(), "decimal(38,0)"),
        "SIZE": (oracle.BINARY_DOUBLE(), "double"),
        "NOTE": (oracle.CLOB(), "longtext"),
        "MADE": (oracle.DATE(), "datetime"),
        "AT": (oracle.TIMESTAMP(timezone=True), "datetime(6)"),
    }
    table = _table("oracle", oracle.oracledb.dialect(), {name: kind for name, (kind, _) in types.items()})
    assert table.layout.types == {name: target for name, (_, target) in types.items()}
    page, _ = _sql(lambda: table.after(None, 20))
    assert page.endswith("FETCH FIRST 20 ROWS ONLY")
    assert """to_char(erp."ITEM"."AT" AT TIME ZONE '+08:00', 'SYYYY-MM-DD HH24:MI:SS.FF9')""" in page
    assert table.selected["PRICE"].finish("-.5") == "-0.5"
    assert table.selected["AT"].finish(" 2026-01-05 10:00:00.123456000") == "2026-01-05 10:00:00.123456"
    with pytest.raises(ValueError, match="789"):
        table.selected["AT"].finish(" 2026-01-05 10:00:00.123456789")
    assert [DIALECTS["oracle"].column_name(name) for name in ("code", sa.quoted_name("code", True))] == ["CODE", "code"]


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("mssql://u:secret@host/k3", r"Install wdtsync\[sqlserver\]"),
        ("oracle://u:secret@host/nc", r"Install wdtsync\[oracle\]"),
        ("sqlserver://u:secret@host/k3", "Write it as mssql://"),
        ("pgsql://u:secret@host/srm", "Write it as postgresql://"),
        ("MySQL://u:secret@host/pim", "Write it as mysql://"),
        ("jdbc:mysql://host/pim?password=secret", "JDBC address. Write it as mysql://"),
        ("redis://u:secret@host/0", "one of mysql://, postgresql://, mssql://, oracle://"),
        ("mysql://u:secret@host/pim?charset=klingon", "does not take these"),
    ],
)
def test_a_url_that_cannot_work_says_what_would(url, said):
    with pytest.raises(SettingsError, match=said) as raised:
        SourceDatabase.at(SecretStr(url), "SOURCE")
    assert "secret" not in str(raised.value)

"""The settings of copied tables."""

import pytest

from core.errors import SettingsError
from core.settings.loader import has_only_tables, validate
from core.settings.sections import CommonSettings

SERVERS = {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": "kafka:9092", "WDTSYNC_MYSQL_URL": "mysql://u:p@mysql/d"}


def test_a_hyphen_is_an_underscore_in_a_variable():
    values = SERVERS | {"WDTSYNC_TABLES_A-B_TARGET": "c", "WDTSYNC_TABLES_A_B_TABLE": "d"}
    assert [(n, one.target, one.table) for n, one in validate(CommonSettings, values).tables.items()] == [
        ("a-b", "c", "d")
    ]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("GOODS_UPDATED_AT", "the nearest is WDTSYNC_TABLES_GOODS_UPDATED."),
        ("GOODS_COLUMN", "the nearest is WDTSYNC_TABLES_GOODS_COLUMNS."),
        ("GOODS_OVERLAP", "WDTSYNC_TABLES_GOODS_OVERLAP: Input should be a valid number"),
        ("GOODS_RENAME", "write it as old=new"),
        ("TRADES_SOURCE", "a stream of wdtsync's own"),
        ("商品_SOURCE", "names a Kafka topic"),
    ],
)
def test_a_wrong_entry_is_refused(name, said):
    with pytest.raises(SettingsError, match=said):
        validate(CommonSettings, SERVERS | {"WDTSYNC_TABLES_GOODS_SOURCE": "x", f"WDTSYNC_TABLES_{name}": "x"})


def test_sql_and_new_names_are_taken_as_people_type_them():
    typed = {"WDTSYNC_TABLES_A_WHERE": " where org = 1; ", "WDTSYNC_TABLES_A_RENAME": "FName = name，FID=id"}
    table = validate(CommonSettings, SERVERS | typed).tables["a"]
    assert (table.where, table.rename) == ("org = 1", {"FName": "name", "FID": "id"})
    with pytest.raises(SettingsError, match="give only one of them"):
        validate(CommonSettings, SERVERS | {"WDTSYNC_TABLES_A_TABLE": "t", "WDTSYNC_TABLES_A_QUERY": "SELECT 1"})


def test_half_the_erps_settings_are_not_taken_for_none():
    table = {"WDTSYNC_TABLES_A_B_SOURCE": "x", "WDTSYNC_ERP_CALLS_PER_MINUTE": "5"}
    assert [has_only_tables(values) for values in (table, table | {"WDTSYNC_ERP_SID": "s"}, {})] == [True, False, False]

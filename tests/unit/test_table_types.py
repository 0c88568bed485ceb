"""Which column types can hold another's values."""

import pytest

from core.tables.types import holds


@pytest.mark.parametrize(
    ("wider", "narrower"),
    [
        ("bigint", "int unsigned"),
        ("int unsigned", "smallint unsigned"),
        ("varchar(11)", "varchar(10)"),
        ("text", "varchar(16383)"),
        ("mediumtext", "varchar(16384)"),
        ("decimal(12,4)", "decimal(10,2)"),
        ("double", "double(10,2)"),
        ("datetime(6)", "datetime"),
        ("blob", "varbinary(9)"),
    ],
)
def test_a_type_holds_a_narrower_one_and_not_the_reverse(wider, narrower):
    assert (holds(wider, narrower), holds(narrower, wider)) == (True, False)


@pytest.mark.parametrize(
    ("one", "other"),
    [("bigint unsigned", "int"), ("decimal(10,4)", "decimal(10,2)"), ("varchar(100)", "tinytext"), ("text", "blob")],
)
def test_some_types_hold_each_other_neither_way(one, other):
    assert (holds(one, other), holds(other, one)) == (False, False)

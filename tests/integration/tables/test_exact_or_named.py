"""A value lands equal, or is a dead letter that names its column and the remedy. Each row tries one column."""

import json
import math
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

from core.times import BEIJING

_LETTERS = "aZ0 ?'\"\\%_\n\t,é€ß茶葉龍𠮷🍵"
_CODECS = {"utf8mb4": "utf-8", "latin1": "cp1252", "gbk": "gbk", "gb18030": "gb18030", "big5": "big5"}
_CODECS |= {"utf16": "utf-16-be", "ascii": "ascii"}
_EACH = 25


def _text(rng, codec="utf-8"):
    letters = [one for one in _LETTERS if one.encode(codec, "ignore") and (one != "€" or codec != "big5")]
    return "".join(rng.choices(letters, k=rng.randrange(12)))


def _double(rng):
    return rng.choice([rng.uniform(0, 100), math.ldexp(rng.uniform(-1, 1), rng.randint(-1070, 1023))])


def _single(rng):
    return struct.unpack("f", struct.pack("f", math.ldexp(rng.uniform(-1, 1), rng.randint(-120, 120))))[0]


def _decimal(rng, digits, places):
    return Decimal(f"{rng.randrange(-(10**digits) + 1, 10**digits)}e-{places}")


def _moment(rng):
    return datetime.fromisoformat("1971-01-02") + timedelta(microseconds=rng.randrange(66 * 365 * 86400 * 10**6))


def _document(rng):
    nested = {_text(rng): [_double(rng), None, True, _text(rng), {"n": rng.randrange(-(2**63), 2**64)}], "": {}}
    return json.dumps(rng.choice([nested, _double(rng), [rng.uniform(0, 100)]]))


def _check(source, tried, read, refused):
    """`tried` has the column and the right value of each row. Only the rows in `refused` may be dead letters."""
    letters, landed = source.letters(), {row["id"]: row for row in source.pipeline.rows(f"SELECT {read} FROM goods")}
    assert set(map(int, letters)) == set(refused)
    for key, (column, value) in enumerate(tried):
        if key in refused:
            assert key not in landed
            assert any(f"{column}{end}" in letters[str(key)] for end in ("; list that column under `text`", " holds "))
        elif column.startswith("document"):
            exactly = {"parse_float": Decimal}
            assert json.loads(landed[key][column], **exactly) == json.loads(value, **exactly)
        else:
            assert (column, landed[key][column]) == (column, value)
    found = source.verify(status=1)
    assert (found["missing"], found["different"]) == (len(refused), 0)


def test_mysqls_values_in_any_character_set(any_mysql_source):
    source, rng = any_mysql_source, Random(18)
    known = {row["Charset"] for row in source.run("SHOW CHARACTER SET")}
    columns = {
        "whole": ("BIGINT UNSIGNED", lambda: rng.randrange(2**64)),
        "exact": ("DECIMAL(65,30)", lambda: _decimal(rng, 65, 30)),
        "single": ("FLOAT", lambda: _single(rng)),
        "twice": ("DOUBLE", lambda: _double(rng)),
        "price": ("FLOAT(10,2)", lambda: rng.randrange(10**7) / 100),
        "rate": ("DOUBLE(12,4)", lambda: rng.randrange(10**11) / 10**4),
        "moment": ("DATETIME(6)", lambda: _moment(rng)),
        "span": ("TIME(6)", lambda: timedelta(microseconds=rng.randrange(838 * 3600 * 10**6))),
        "raw": ("VARBINARY(20)", lambda: rng.randbytes(rng.randrange(20))),
    }
    for charset in sorted(_CODECS.keys() & known):
        columns[f"in_{charset}"] = (f"VARCHAR(20) CHARSET {charset}", lambda one=charset: _text(rng, _CODECS[one]))
    definitions = ", ".join(f"{name} {kind}" for name, (kind, _) in columns.items())
    source.run(f"CREATE TABLE goods (id INT PRIMARY KEY, {definitions}, updated DATE)")
    tried = [(name, make()) for name, (_, make) in columns.items() for _ in range(_EACH)]
    tried += [("price", 12345.67), ("price", 19.99)]
    with source.connect() as connection, connection.cursor() as sql:
        for key, (name, value) in enumerate(tried):
            sql.execute(f"INSERT INTO goods (id, {name}) VALUES (%s, %s)", [key, value])
    # Well formed, and yet no character.
    unassigned = {"in_gbk": "x'aaa1'", "in_big5": "x'a3e2'"}
    refused = range(len(tried), len(tried) + len(unassigned))
    for name, stored in unassigned.items():
        source.run(f"INSERT INTO goods (id, {name}) VALUES ({len(tried)}, {stored})")
        tried.append((name, None))
    source.configure("goods", updated="updated")
    source.download()
    _check(source, tried, f"id, {_but(columns, 'single')}, single * 1e0 AS single", refused)
    assert source.pipeline.column("SELECT price FROM goods WHERE price = 19.99") == [19.99]


def _but(columns, name):
    return ", ".join(one for one in columns if one != name)


def test_postgresqls_values(postgresql_source):
    source, rng = postgresql_source, Random(18)
    columns = {
        "whole": ("int8", lambda: rng.randrange(-(2**63), 2**63)),
        "exact": ("numeric", lambda: _decimal(rng, 65, 30)),
        "single": ("real", lambda: _single(rng)),
        "twice": ("float8", lambda: _double(rng)),
        "moment": ("timestamp", lambda: _moment(rng)),
        "instant": ("timestamptz", lambda: _moment(rng).replace(tzinfo=UTC)),
        "born": ("date", lambda: date.fromordinal(rng.randint(1, date.max.toordinal()))),
        "words": ("text", lambda: _text(rng)),
        "raw": ("bytea", lambda: rng.randbytes(rng.randrange(20))),
        "document": ("jsonb", lambda: _document(rng)),
        "document_as_typed": ("json", lambda: _document(rng)),
    }
    tried = [(name, make()) for name, (_, make) in columns.items() for _ in range(_EACH)]
    tried.append(("document", '{"v": 97.45424510282939}'))
    unfit = {
        "exact": ["NaN", "Infinity", "1e-31", "1e35"],
        "single": ["NaN"],
        "twice": ["-Infinity"],
        "moment": ["infinity", "0044-03-15 12:00 BC", "10000-01-01"],
        "born": ["-infinity", "0044-03-15 BC"],
        "document": ["[0.12345678901234567891]", "[1e400]", "[" * 101 + "]" * 101],
        "document_as_typed": ['{"a": 1, "a": 2}', r'["\ud800"]'],
    }
    refused = range(len(tried), len(tried) + sum(map(len, unfit.values())))
    tried += [(name, value) for name, values in unfit.items() for value in values]
    definitions = ", ".join(f"{name} {kind}" for name, (kind, _) in columns.items())
    source.run(f"CREATE TABLE goods (id INT PRIMARY KEY, {definitions}, updated DATE)")
    with source.connect() as connection:
        for key, (name, value) in enumerate(tried):
            connection.execute(f"INSERT INTO goods (id, {name}) VALUES (%s, %s)", [key, value])
    source.configure("goods", updated="updated")
    source.download()
    tried = [(n, v.astimezone(BEIJING).replace(tzinfo=None) if n == "instant" else v) for n, v in tried]
    _check(source, tried, f"id, {_but(columns, 'single')}, single * 1e0 AS single", refused)

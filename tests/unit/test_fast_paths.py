"""What is remembered for speed must equal what the libraries make afresh."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymysql.converters import escape_item

from core.memo import Memo
from core.model.orders import Order, Version
from core.mysql.row_text import RowText
from producer.cleaning.values import Unfit, converted
from producer.erp.replies import DEEPEST_NESTING, PastLimit, parse
from schemas.streams import STREAMS
from tests.support.records import order, trade

VALUES = {
    "long": st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2),
    "string": st.text(max_size=70),
}


@st.composite
def rows(draw, fields):
    required = [field for field in fields if "default" not in field]
    row = {field["name"]: draw(VALUES[field["type"]]) for field in required}
    for field in draw(st.lists(st.sampled_from([field for field in fields if field not in required]), max_size=8)):
        row[field["name"]] = draw(VALUES["string"] if field["type"] == "string" else VALUES["long"] | st.none())
    return row


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
@given(data=st.data())
def test_a_message_is_byte_for_byte_what_fastavro_writes(stream, data):
    header, times = data.draw(rows(stream.header_fields)), data.draw(st.sampled_from([1, 70]))  # a count of two bytes
    lists = {one.name: times * data.draw(st.lists(rows(stream.fields_of(one)), max_size=3)) for one in stream.lines}
    version = Version("2025-03-01 10:00:00", 2**50)
    made = Order.digested(stream, "账号", version, header, lists.get(stream.line_list, []), lists)
    envelope = {"sid": made.sid, "version": made.version._asdict(), "digest": made.digest}
    message = stream.schema.encode(envelope | header | lists)
    assert made.encode() == Order.decode(stream, message).encode() == message


def test_the_digest_of_an_order_stays_what_history_has_stored():
    assert order(trade(1, [1, 2], cs_remark="急")).digest == "0ce58e3c8f90c454c162a912d1597b38"


@pytest.mark.parametrize("values", [(1, True, 0, False), (True, 1, False, 0)])
def test_true_and_one_are_not_taken_for_each_other(values):
    assert [converted("varchar(255)")[value] for value in values] == [str(value).lower() for value in values]
    assert [repr(converted("int")[value]) for value in values] == ["1", "1", "0", "0"]


@pytest.mark.parametrize(
    ("text", "stored"),
    [("0.0000", "0.0000"), ("-0.0000", "0.0000"), ("007.5000", "7.5000"), ("9" * 15 + ".9999", "9" * 15 + ".9999")],
)
def test_a_decimal_that_looks_ready_is_still_made_canonical(text, stored):
    assert converted("decimal(19,4)")[text] == stored


@pytest.mark.parametrize(
    ("column", "text"), [("decimal(19,4)", "1" * 16 + ".0000"), ("int", "2147483648"), ("int", "１")]
)
def test_a_number_that_looks_ready_may_still_not_fit(column, text):
    with pytest.raises(Unfit):
        converted(column)[text]


@given(st.text('\\"[]{}/\n\tnux急', max_size=12), st.booleans())
def test_no_text_moves_the_limit_on_nesting(text, ascii_only):
    def nested(depth):
        return f"{f'[{json.dumps(text, ensure_ascii=ascii_only)},' * depth}0{']' * depth}".encode()

    assert parse(nested(DEEPEST_NESTING), 1)[0] == text
    with pytest.raises(PastLimit):
        parse(nested(DEEPEST_NESTING + 1), 1)


def test_a_memo_holds_neither_long_text_nor_every_value():
    memo = Memo(str)
    assert memo["x" * 1000] == "x" * 1000
    assert not memo
    assert all(memo[number] == str(number) for number in range(50_000))
    assert 0 < len(memo) < 20_000


@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(),
            st.none() | st.text("\0\1\2\x1a\n\r\\'\",%茶") | st.sampled_from(["None", "NULL"]),
        ),
        min_size=1,
    )
)
def test_a_row_that_is_escaped_at_once_is_what_pymysql_makes_of_its_values(pairs):
    row = {f"c{place}": value for place, value in enumerate(value for pair in pairs for value in pair)}
    text = RowText(dict(zip(row, ["int", "mediumtext"] * len(pairs), strict=True))).of(row)
    assert text.decode() == ",".join(escape_item(None if one == "" else one, "utf8mb4") for one in row.values())

"""The messages of a copied table's rows are written and read by hand, and must be what Avro says."""

from hypothesis import given
from hypothesis import strategies as st

from core.model import avro
from core.tables.rows import SCHEMA, Decoder, Encoder, Head

HEAD = Head("ROW", 7, "layout", ["a"])
VALUES = st.one_of(st.none(), st.text(max_size=5), st.text(min_size=20, max_size=70), st.binary(max_size=3))


@given(st.text(max_size=30), st.lists(st.none() | st.text(max_size=9), max_size=70) | st.lists(VALUES))
def test_a_row_is_plain_avro_and_comes_back_as_it_was(key, values):
    message, decoder = Encoder(HEAD).encode(key, values), Decoder()
    record = avro.decode(SCHEMA, message)
    assert (record["key"], record["values"]) == (key, [one if isinstance(one, str) else "" for one in values])
    assert [decoder.decode(message) for _ in range(2)] == [(HEAD, key, values)] * 2  # the second knows the head

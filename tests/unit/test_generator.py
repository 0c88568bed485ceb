"""What `make generate` writes, and what it refuses."""

import base64
import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from core.model.orders import Order
from schemas.declaration import Field, Stream
from schemas.generator import CannotGenerate
from schemas.generator.outputs import outdated_files
from schemas.streams import DECLARATIONS, STREAMS
from schemas.streams.transfers import TRANSFERS

ROOT = Path(__file__).parents[2]
[LINES] = TRANSFERS.lines


def generated(**changes):
    """The files for a change to the transfers' declaration, by name, or by folder if they are numbered."""
    changed = replace(TRANSFERS, **changes)
    files = outdated_files(ROOT, [changed if one is TRANSFERS else one for one in DECLARATIONS.values()])
    return {
        path.parent.name if path.parent.name in ("migrations", "avro") else path.name: text
        for path, text in files.items()
    }


def with_field(*added, without=""):
    return [*(field for field in TRANSFERS.fields if field.name != without), *added]


def test_the_generated_files_agree_with_the_declarations():
    assert list(outdated_files(ROOT, [*DECLARATIONS.values()])) == [], "run `make generate`"


def test_recorded_orders_in_todays_schemas_get_the_same_digests_and_bytes():
    recordings = [json.loads(gzip.decompress(path.read_bytes())) for path in ROOT.glob("tests/released/*.json.gz")]
    messages = [
        (STREAMS[n], base64.b64decode(value)) for one in recordings for n, _, value in one["messages"] if n in STREAMS
    ]
    orders = {
        value: Order.decode(stream, value) for stream, value in messages if value.startswith(stream.schema.header)
    }

    assert {order.stream.name for order in orders.values()} == set(STREAMS)
    for value, order in orders.items():
        content = order.header, order.lines, order.more_lines
        assert Order.digested(order.stream, order.sid, order.version, *content).encode() == value


def test_a_stream_can_still_be_made_as_the_release_made_it():
    released = Stream("transfers", {}, "list", 30, "transfer_id", "t", {}, {}, (), 60, "", "", "", "details_list", {})

    assert (released.header_fields, released.line_fields) == (TRANSFERS.header_fields, TRANSFERS.line_fields)
    assert Stream("mine", {}, "list", 30, "id", "t", {}, {}, (), 60, "", "", "", "rows", {}).line_list == "rows"


def test_a_new_field_changes_its_table_the_history_twin_and_the_view():
    files = generated(fields=with_field(Field("carrier", "varchar(255)", "承运商")))

    assert set(files) == {"migrations", "avro", "structure.sql", "streams.md"}
    assert [line.split("`")[1] for line in files["migrations"].splitlines() if "ALTER" in line or "VIEW" in line] == [
        "${prefix}stock_transfer",
        "${prefix}stock_transfer_history",
        "${prefix}v_stock_transfer",
    ]


def test_a_change_to_how_a_stream_is_read_changes_no_stored_format():
    assert set(generated(page_size=50, passes=[{"status": "10"}, {"status": "80"}])) == {"streams.md"}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fields": with_field(without="outer_no")}, "stock_transfer.outer_no is no longer declared"),
        ({"fields": with_field(Field("outer_no", "int", "外部单号"), without="outer_no")}, "from VARCHAR(255) to INT"),
        ({"fields": with_field(Field("to_warehouse_name", "varchar(255)", "x"))}, "lose its column to_warehouse_name"),
        ({"lines": [replace(LINES, fields=[*LINES.fields, Field("status", "int", "x")])]}, "lose its column status"),
        ({"lines": []}, "no longer have stock_transfer_details_list"),
        ({"history": False}, "no longer have stock_transfer_details_list_history"),
        ({"lines": [replace(LINES, key="unit")]}, "The key of stock_transfer_details_list would change"),
        ({"fields": with_field(Field("outer_no", "int", "x"))}, "outer_no is declared twice"),
        ({"fields": with_field(Field("weight", "float", "x"))}, "weight has the type 'float'. Use int,"),
        ({"fields": with_field(Field("Weight", "int", "x"))}, "'Weight' may have only a-z"),
        ({"fields": with_field(Field("digest", "int", "x"))}, "wdtsync uses the name digest itself"),
        ({"fields": with_field(Field("weight", "int", "it's"))}, "no straight single quote"),
        ({"fields": with_field(Field("kind", "int", "x", codes="transfer.knid"))}, "must list transfer.knid"),
        ({"time": "modifed"}, "`time` names modifed, which is not among the fields"),
        ({"time": "status"}, "`time` names status, which must be datetime"),
        ({"indexes": ["remark"]}, "needs a length, as in remark(64)"),
        ({"indexes": ["modified, status"]}, "two indexes start with modified"),
        ({"lines": [replace(LINES, fields=LINES.fields[:1])]}, "the header's key transfer_id must be a field too"),
        ({"lines": [replace(LINES, partial=True)]}, "would delete the lines of a partial list"),
        ({"passes": []}, "nothing would be read"),
        ({"table": "sales_trade"}, "Two streams have the table sales_trade"),
        ({"table": "stock_transfer_between_warehouses"}, "longer than 40 characters"),
        ({"record": ""}, "it needs a `noun`, a `title` and a `record`"),
    ],
)
def test_a_mistake_or_a_change_that_would_lose_data_is_refused_by_name(changes, said):
    with pytest.raises(CannotGenerate) as refusal:
        generated(**changes)

    assert said in str(refusal.value)

"""The generator against real MySQL, and docs/contributing/add-a-stream.md and add-a-field.md followed to the end."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox.erp.books import Entry
from sandbox.erp.contract import Kind, stamp
from schemas.generator.outputs import structure_of
from schemas.streams import DECLARATIONS

ROOT = Path(__file__).parents[3]

# The simulator's side of the two streams in tests/data/streams.
GIFT_RETURN = Kind(
    *("gift_returns", "gift_return_query.php", "wdt.gift.return.query", "returns", "return_id", "return_no"),
    *("gift_list", ("status", "shop_no"), {}, {}),
    time_key="changed",
    window_parameters=("modified_from", "modified_to"),
    default_filters={"status": "80"},
)
SHELF = Kind("shelves", "shelf_query.php", "wdt.shelf.query", "shelves", "", "", "", (), {}, {})

ON = {
    "GIFT_RETURNS_ENABLED": True,
    "SHELVES_ENABLED": True,
    "TRANSFERS_ENABLED": False,
    "PRIVACY_DROP": "gift_returns.sender",
}


@pytest.mark.streams
def test_the_declarations_give_exactly_the_tables_and_views_that_the_migrations_made(pipeline):
    structure = structure_of([*DECLARATIONS.values()])
    pipeline.rows("CREATE TABLE new_wdt_code LIKE @code")
    for statement in structure.statements():
        pipeline.rows(statement.replace("${prefix}", "new_wdt_"))

    def definition(prefix, name):
        [row] = pipeline.rows(f"SHOW CREATE TABLE {prefix}{name}")
        text = row.get("Create Table") or row["Create View"]
        # A column that a later migration adds stands last, and the first views had other aliases for their lines.
        text = re.sub(r"`[dgl]`", "`l`", text.replace(prefix, ""))
        text = re.sub(r" /\*!50100 TABLESPACE .*?\*/| DEFINER=\S+", "", text)  # these depend on who made it, and how
        return sorted(re.split(r",?\n|,(?=[`(])", text))

    assert len(structure.names) >= 16
    for name in sorted(structure.names):
        assert definition("new_wdt_", name) == definition("jry_wdt_", name)


@pytest.fixture
def checkout(pipeline, tmp_path):
    """A copy of the source, which the pipeline's commands then run."""
    root = tmp_path / "checkout"
    for package in ("schemas", "core", "producer", "consumer", "ops", "sandbox"):
        shutil.copytree(ROOT / package, root / package)
    pipeline.forking = False
    pipeline.programs.settings["PYTHONPATH"] = str(root)
    return root


def generate(checkout):
    done = subprocess.run([sys.executable, "-m", "schemas.generator"], cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [line.removeprefix("Wrote ") for line in done.stdout.splitlines()]


def gift_return(number, status, gifts, notes=None, **fields):
    header = {"return_id": number, "return_no": f"ZP{number}", "status": str(status), "shop_no": "S1", "amount": "2.5"}
    lines = {"gift_list": [{"gift_id": gift, "status": 40, "barcode_list": [{"code": "690"}]} for gift in gifts]}
    lines |= {"note_list": [{"rec_id": key, "words": words} for key, words in notes.items()]} if notes else {}
    return header | lines | {"sender": "张三"} | fields


def test_a_new_stream_and_then_a_new_field_run_from_end_to_end(pipeline, checkout, erp, since):
    shutil.copytree(ROOT / "tests/data/streams", checkout / "schemas/streams", dirs_exist_ok=True)
    erp.books.endpoints += [GIFT_RETURN, SHELF]
    erp.books.save(GIFT_RETURN, gift_return(1, 80, [11, 12], {1: "first"}, courier="SF"), since + 10)
    erp.books.save(GIFT_RETURN, gift_return(2, 10, [21]), since + 20)
    for place, warehouse in enumerate(["W1", "W2"]):  # the window selects these by another time than their own
        shelf = {"warehouse_no": warehouse, "spec_no": "A", "num": "5", "modified": stamp(since + 90)}
        erp.books.plant(SHELF, Entry(place, since + 30, shelf))

    assert generate(checkout)[:6] == [
        "schemas/migrations/gift_returns/0001_gift_returns.sql",
        "schemas/migrations/gift_returns/structure.sql",
        "schemas/migrations/shelves/0001_shelves.sql",
        "schemas/migrations/shelves/structure.sql",
        "schemas/avro/gift_returns.v1.avsc",
        "schemas/avro/shelves.v1.avsc",
    ]
    pipeline.run("wdtsync", "init")
    assert pipeline.column("SELECT stream FROM @sync_status ORDER BY 1") == ["trades", "transfers"]
    pipeline.run("wdtsync", "init", **ON)
    pipeline.run("poller", "--stream", "shelves", "--window", f"{stamp(since)}/{stamp(since + 60)}", **ON)
    pipeline.catch_up(since, **ON)

    assert not [call for call in erp.calls if "transfer" in call.parameters["method"]]
    assert pipeline.rows("SELECT return_no, status_en, sender, extra FROM @v_gift_return ORDER BY 1") == [
        {"return_no": "ZP1", "status_en": "Awaiting settlement", "sender": None, "extra": '{"courier": "SF"}'},
        {"return_no": "ZP2", "status_en": "Cancelled", "sender": None, "extra": None},
    ]
    assert pipeline.rows(
        "SELECT status, gift_return_status, barcode_list FROM @v_gift_return_gift_list WHERE gift_id = 21"
    ) == [{"status": 40, "gift_return_status": 10, "barcode_list": '[{"code": "690"}]'}]
    assert pipeline.column("SELECT CONCAT(warehouse_no, ' ', num) FROM @shelf ORDER BY 1") == ["W1 5.0000", "W2 5.0000"]
    complete = "SELECT stream FROM @sync_status WHERE complete_through >= %s ORDER BY 1"
    assert pipeline.column(complete, stamp(since + 90)) == ["gift_returns", "shelves", "trades"]

    # An edit is published in the first format, and lands only after the field has been added.
    erp.books.save(GIFT_RETURN, gift_return(1, 10, [12], {2: "second"}), since + 40)
    pipeline.run("poller", "--window", f"{stamp(since + 40)}/{stamp(since + 41)}", **ON)
    declaration = checkout / "schemas/streams/gift_returns.py"
    one_line = '    Field("courier", "varchar(255)", "快递公司"),\n'
    declaration.write_text(declaration.read_text("utf-8").replace("]\n_GIFT", f"{one_line}]\n_GIFT"), "utf-8")
    assert generate(checkout)[:3:2] == [
        "schemas/migrations/gift_returns/0002_gift_returns.sql",
        "schemas/avro/gift_returns.v2.avsc",
    ]
    pipeline.run("wdtsync", "init")  # an installed stream is kept up to date, even while it is off
    erp.books.save(GIFT_RETURN, gift_return(2, 10, [21], courier="EMS"), since + 50)
    pipeline.sync(f"{stamp(since + 50)}/{stamp(since + 51)}", **ON)

    assert pipeline.column("SELECT courier FROM @v_gift_return ORDER BY return_id") == [None, "EMS"]
    assert pipeline.column("SELECT gift_id FROM @gift_return_gift_list ORDER BY 1") == [12, 21]
    assert pipeline.column("SELECT words FROM @gift_return_note_list ORDER BY 1") == ["first", "second"]
    changes = "SELECT to_status FROM @v_gift_return_status_change WHERE return_no = 'ZP1' ORDER BY changed_at"
    assert pipeline.column(changes) == [80, 10]
    assert pipeline.column("SELECT COUNT(*) FROM @gift_return_note_list_history") == [2]

    # The commands that look know the new streams too.
    assert list(pipeline.report("status", **ON)["streams"]) == ["trades", "gift_returns", "shelves"]
    assert "gift_returns" in pipeline.run("wdtsync", "trace", "ZP2", **ON).output
    before_doctor = len(erp.calls)
    assert "wdt.gift.return.query" in pipeline.run("wdtsync", "doctor", **ON).output
    tried = {(call.parameters["method"], call.parameters.get("status")) for call in list(erp.calls)[before_doctor:]}
    assert ("wdt.gift.return.query", "10") in tried
    pipeline.rows("UPDATE @gift_return_note_list SET words = 'spoiled' WHERE rec_id = 2")
    verified = pipeline.report("verify", "--since", stamp(since + 35), status=1, **ON)["streams"]
    details = {name: [one["details"] for one in found["differences"]] for name, found in verified.items()}
    spoiled = {"line": 2, "field": "note_list.words", "erp": "(text)", "mysql": "(text)"}
    assert details == {"trades": [], "gift_returns": [[spoiled]], "shelves": []}, json.dumps(verified)

    # A shelf's own time does not say which window it came in, so its dead letter may belong to any.
    pipeline.rows("ALTER TABLE @shelf ADD CHECK (num <> 6)")
    refused = {"warehouse_no": "W3", "spec_no": "A", "num": "6", "modified": stamp(since - 86400)}
    erp.books.plant(SHELF, Entry(3, since + 70, refused))
    pipeline.sync(f"{stamp(since + 70)}/{stamp(since + 71)}", **ON)
    assert [pipeline.completeness("shelves")[name] for name in ("complete_from", "held_by")] == [None, "dead_letter"]
    assert pipeline.report("status", **ON)["streams"]["shelves"]["dead_letters"] == 1

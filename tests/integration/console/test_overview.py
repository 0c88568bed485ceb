"""What the overview's first sentence may claim."""

from tests.support.books import DAY, Tables, line
from tests.support.console import Console
from tests.support.pipeline import wait_until


def test_it_names_what_a_person_or_the_audit_knows_to_be_wrong_within_a_complete_range(pipeline, since):
    pipeline.catch_up(since)
    tables, console = Tables(pipeline), Console(pipeline)
    assert 'class="verdict good"' in console.page("/")

    letter = ["1", "trades", "poller", "", "JY9", "too long", DAY, "dismissed"]
    columns = "id, stream, source, origin, number, reason, modified, state"
    pipeline.rows(f"INSERT INTO @sync_dead_letter ({columns}) VALUES %s", letter)
    tables.order(1, line("A-1", 10))
    tables.suspect(1, state="kept")
    wait_until(lambda: "one document that a person chose to keep" in console.text("/"))
    assert all(words in console.text("/") for words in ("except for what is listed", "a person dismissed it"))
    assert "could not be stored" in console.text("/orders", q="JY9")
    assert "a person chose to keep it" in console.text("/orders/1")

    tables.order(2, line("B-1", 10))
    tables.suspect(2, missed_at=DAY)
    wait_until(lambda: console.text("/").startswith("The figures may be too high"))

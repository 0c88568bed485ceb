"""That no test inherits anything with a database that another has used."""

from contextlib import ExitStack

import pytest

from core.mysql.migrations import migrate
from tests.support.databases import Databases

ADD_A_ROW = "INSERT INTO jry_wdt_sync_seen_code (field, code) VALUES ('status', 1)"


@pytest.fixture
def comes_back_after(bare_pipeline):
    """Runs statements, gives the database back, and says whether the next test would get it."""
    pipeline, databases = bare_pipeline, Databases(bare_pipeline.mysql)

    def comes_back(*statements, still_connected=False):
        databases.prepare(pipeline)
        with ExitStack() as session:
            connection = session.enter_context(pipeline.connect())
            for statement in statements:
                connection.query(statement)
            if not still_connected:
                session.close()
            databases.give_back(pipeline.name)
        return databases.take() == pipeline.name

    return comes_back


def test_a_database_comes_back_empty_and_still_migrated(bare_pipeline, comes_back_after):
    assert comes_back_after(ADD_A_ROW, "CREATE TABLE added (id INT)", "CREATE VIEW added_view AS TABLE added")
    assert bare_pipeline.rows("SELECT * FROM @sync_seen_code") == bare_pipeline.rows("SHOW TABLES LIKE 'added%'") == []
    assert migrate(bare_pipeline.database) == []


def test_one_that_is_altered_or_still_in_use_does_not(bare_pipeline, comes_back_after):
    assert not comes_back_after(ADD_A_ROW, still_connected=True)
    shops, everything = "jry_wdt_shop", f"{bare_pipeline.name}.*"
    for change, undoing in [
        (f"CREATE TRIGGER mine BEFORE INSERT ON {shops} FOR EACH ROW DO 1", "DROP TRIGGER mine"),
        (f"GRANT DROP ON {everything} TO wdtsync_test", f"REVOKE DROP ON {everything} FROM wdtsync_test"),
    ]:
        assert not comes_back_after(change)
        assert comes_back_after(undoing)
    assert not comes_back_after(f"ALTER TABLE {shops} ADD note INT")

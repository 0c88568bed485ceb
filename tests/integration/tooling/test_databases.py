"""That no test inherits anything with a database that another has used."""

import pytest

from core.mysql.migrations import migrate
from tests.support.databases import Databases
from tests.support.pipeline import wait_until


@pytest.fixture
def next_after_using(bare_pipeline):
    """Runs a statement, gives the database back, and returns the name of the next one."""
    pipeline, databases = bare_pipeline, Databases(bare_pipeline.mysql)
    migrate(pipeline.database)
    as_given = databases.fingerprint(pipeline.name)

    def next_after(statement, sessions_left=0):
        with pipeline.connect() as connection, pipeline.mysql.connect() as onlooker:
            connection.query(statement)
            if not sessions_left:
                connection.select_db("wdtsync")
            others = f"SELECT 1 FROM information_schema.processlist WHERE db = '{pipeline.name}'"
            wait_until(lambda: onlooker.query(others) == sessions_left)
            databases.give_back(pipeline.name, as_given)
        return databases.take()

    return next_after


ADD_A_ROW = "INSERT INTO jry_wdt_sync_seen_code (field, code) VALUES ('status', 1)"


def test_a_database_comes_back_empty_and_still_migrated(bare_pipeline, next_after_using):
    assert next_after_using(ADD_A_ROW) == bare_pipeline.name
    assert bare_pipeline.rows("SELECT * FROM @sync_seen_code") == []
    assert migrate(bare_pipeline.database) == []


def test_one_that_is_altered_or_still_in_use_does_not(bare_pipeline, next_after_using):
    assert next_after_using(ADD_A_ROW, sessions_left=1) != bare_pipeline.name
    assert next_after_using("ALTER TABLE jry_wdt_shop ADD note INT") != bare_pipeline.name

import pytest

from tests.support.books import Tables


@pytest.fixture
def tables(migrated_pipeline):
    return Tables(migrated_pipeline)

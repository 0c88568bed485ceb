import pytest

from tests.support.old_servers import Mariadb, Mysql57
from tests.support.servers import running
from tests.support.sources import MysqlSource


@pytest.fixture(scope="session")
def mysql_57(tmp_path_factory):
    with running(Mysql57(tmp_path_factory.mktemp("sources"))) as [server]:
        yield server


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with running(Mariadb(tmp_path_factory.mktemp("sources"))) as [server]:
        yield server


@pytest.fixture(
    params=[None, *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("mysql_57", "mariadb"))],
    ids=["mysql", "mysql_57", "mariadb"],
)
def any_mysql_source(request, migrated_pipeline):
    """Each old server's tests go to one worker, so that it is started once."""
    server = request.getfixturevalue(request.param) if request.param else migrated_pipeline.mysql
    with MysqlSource(migrated_pipeline, server) as source:
        yield source

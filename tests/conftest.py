import gc
import os
import re
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp
from sandbox.postgresql import PostgresqlServer
from sandbox.servers import start
from schemas.streams import STREAMS
from tests.support.databases import Databases, new_name
from tests.support.pipeline import Pipeline
from tests.support.robots import Robots
from tests.support.servers import LightKafka, LightMysql, reserve_shared_kafka, running, shared_kafka
from tests.support.sources import MysqlSource, PostgresqlSource

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Their tests mostly wait, for a timeout or a restart. Those that start several brokers are long too, but are left
# where they are, since side by side they would starve each other of CPU.
_LONG_FILES = {"test_back_pressure", "test_outages", "test_run", "test_sandbox", "test_standby"}


def pytest_configure(config):
    config.addinivalue_line("markers", "streams(*names): installs and turns on these optional streams, or all of them")
    config.addinivalue_line("markers", "flagship: the pipeline is one for the Flagship edition")
    config.addinivalue_line("markers", "own_kafka: gets a broker that it may stop, in place of the shared one")
    if not hasattr(config, "workerinput"):
        config.add_cleanup(reserve_shared_kafka())


def pytest_itemcollected(item):
    if "installed_servers" in item.fixturenames:
        item.add_marker("servers")


def pytest_collection_modifyitems(items):
    """Puts long tests first and the quick ones without servers last, so that all workers end together."""
    items.sort(key=lambda item: (not item.get_closest_marker("servers"), item.path.stem not in _LONG_FILES))


def pytest_collection_finish():
    gc.freeze()  # or every collection would look through all the imported modules again


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Fails a test that is in the wrong folder, before it starts anything."""
    folder = item.path.relative_to(Path(__file__).parent).parts[0]
    proper = "integration" if item.get_closest_marker("servers") else "unit"
    if folder not in (proper, "released"):
        pytest.fail(
            f"This test belongs in tests/{proper}. A test needs a server if it asks for one through a fixture, "
            "or is marked `servers` because it starts its own.",
            pytrace=False,
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the end of each program's log to the report of a failed test."""
    report = yield
    if report.failed and (folder := getattr(item, "funcargs", {}).get("tmp_path")):
        for log in sorted(folder.glob("*.log"), key=os.path.getmtime)[-4:]:
            report.sections.append((log.name, log.read_text("utf-8", errors="replace")[-3000:]))
    return report


@pytest.fixture(autouse=True)
def away_from_the_developers_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))  # where `wdtsync run` keeps its broker
    for name in [name for name in os.environ if re.match("WDTSYNC_(?!DOWNLOAD_)", name.upper())]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def installed_servers(tmp_path_factory):
    """All workers share one Kafka. Each has a MySQL of its own, since many tests change or stop it."""
    with running(LightMysql(tmp_path_factory.mktemp("servers"))) as [mysql]:
        yield shared_kafka(), mysql


@pytest.fixture
def servers(installed_servers, request, tmp_path):
    kafka, mysql = installed_servers
    start([mysql])
    with running(LightKafka(tmp_path)) if request.node.get_closest_marker("own_kafka") else nullcontext([kafka]) as one:
        yield *one, mysql


@pytest.fixture
def since():
    return int(time.time()) - 600


@pytest.fixture
def erp():
    with SimulatedErp(Quirks(calls_per_minute=100_000), seed=7) as simulated:
        yield simulated


@pytest.fixture
def robots():
    with Robots() as running:
        yield running


@pytest.fixture
def optional_streams(request):
    """The names that the mark `streams` asks for."""
    if not (mark := request.node.get_closest_marker("streams")):
        return ()
    return mark.args or [name for name, stream in STREAMS.items() if stream.optional]


@pytest.fixture
def edition(request):
    return "flagship" if request.node.get_closest_marker("flagship") else "enterprise"


@pytest.fixture
def bare_pipeline(servers, erp, tmp_path, optional_streams, edition):
    """With no database and no topics yet."""
    with Pipeline(*servers, erp, tmp_path, new_name(), streams=optional_streams, edition=edition) as pipeline:
        yield pipeline


@pytest.fixture(scope="session")
def databases(installed_servers):
    return Databases(installed_servers[1])


@pytest.fixture
def migrated_pipeline(servers, erp, tmp_path, databases, optional_streams, edition):
    """With empty tables, and no topics yet."""
    name = databases.take(optional_streams, edition)
    with Pipeline(*servers, erp, tmp_path, name, new_name(), optional_streams, edition) as pipeline:
        databases.prepare(pipeline)
        yield pipeline
    databases.give_back(pipeline.name)


@pytest.fixture
def pipeline(migrated_pipeline):
    """As `wdtsync init` leaves it."""
    migrated_pipeline.initialise()
    return migrated_pipeline


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    server = PostgresqlServer(tmp_path_factory.mktemp("sources"))
    yield server
    server.stop(kill=True)


@pytest.fixture
def mysql_source(migrated_pipeline):
    """Its pipeline has no ERP settings."""
    with MysqlSource(migrated_pipeline, migrated_pipeline.mysql) as source:
        yield source


@pytest.fixture
def postgresql_source(migrated_pipeline, postgresql):
    start([postgresql])
    with PostgresqlSource(migrated_pipeline, postgresql) as source:
        yield source


@pytest.fixture(params=["mysql", "postgresql"])
def source(request, migrated_pipeline):
    return request.getfixturevalue(f"{request.param}_source")

"""Managed Kafka and MySQL: TLS, SASL, few rights, a DBA, an old broker, and a failover."""

import time
from contextlib import closing
from pathlib import Path

import pymysql
import pytest

from chaos.relay import Relay
from sandbox.ports import HOST
from sandbox.servers import MysqlServer
from tests.support.dba import as_dba, printed_sql
from tests.support.managed import PASSWORD, Authority, ManagedKafka, Zookeeper
from tests.support.pipeline import WITH_DIRECTORIES, Pipeline, wait_for_log, wait_until
from tests.support.records import place_trades
from tests.support.servers import LightMysql, running

NO_IDEMPOTENCE = {"KAFKA_ENABLE_IDEMPOTENCE": "false"}


@pytest.fixture
def authority(servers, tmp_path):
    """MySQL shows its certificate until the test ends."""
    made = Authority(tmp_path / "tls")
    with servers[1].connect() as connection:
        connection.query(f"SET GLOBAL ssl_ca = '{made.ca}', ssl_cert = '{made.certificate}', ssl_key = '{made.key}'")
        connection.query("ALTER INSTANCE RELOAD TLS")
    return made


@pytest.fixture
def managed_kafka(tmp_path, authority):
    with running(Zookeeper(tmp_path)) as [zookeeper], running(ManagedKafka(tmp_path, zookeeper, authority)) as [kafka]:
        yield kafka


def test_the_main_job_over_sasl_and_tls_with_the_least_grants(managed_kafka, servers, authority, erp, tmp_path, since):
    with Pipeline(managed_kafka, servers[1], erp, tmp_path, "tmanaged") as pipeline:
        pipeline.owner_url = pipeline.runner_url  # only the DBA may make tables
        pipeline.programs.settings |= {"WDTSYNC_MYSQL_SSL_CA": str(authority.ca), "WDTSYNC_MYSQL_SSL_MODE": ""}
        as_dba(pipeline, printed_sql(pipeline))
        refusal = pipeline.run("wdtsync", "init", status=1, KAFKA_REPLICATION_FACTOR=1).output
        topics = {"trades": 2, "transfers": 2, "shops": 1, "warehouses": 1, "dead-letters": 1}
        assert [name for name, count in topics.items() if f"tmanaged.{name} ({count})" not in refusal] == []
        managed_kafka.console({f"tmanaged.{name}": count for name, count in topics.items()}, "tmanaged")
        pipeline.run("wdtsync", "init")

        erp.business.write_history(200, since, since + 300)
        assert "WDTSYNC_KAFKA_ENABLE_IDEMPOTENCE=false" in pipeline.run("poller", "--window", "1h/now", status=1).output
        pipeline.catch_up(since, **NO_IDEMPOTENCE | WITH_DIRECTORIES)
        assert pipeline.trade_ids()
        assert pipeline.differences() == []

        scram = NO_IDEMPOTENCE | {"KAFKA_SASL_MECHANISM": "SCRAM-SHA-256", "KAFKA_COMPRESSION_TYPE": "lz4"}
        pipeline.rows("DELETE FROM @sales_trade")
        pipeline.run("wdtsync", "replay", "--since", "1h", "--yes", **scram)
        programs = [pipeline.start(command, POLL_SWEEP_DELAY=0, **scram) for command in ("poller", "consumer")]
        erp.business.write_history(50, time.time() + 1, time.time() + 2)
        wait_until(lambda: not pipeline.differences() and pipeline.completeness()["complete_through"])
        assert len(pipeline.report("status", "--check", **scram)["group"]["members"]) == 1
        assert "0 failed" in pipeline.run("wdtsync", "doctor", **scram).output
        for program in programs:
            program.terminate()
            assert PASSWORD not in pipeline.finish(program).output

        wrong = pipeline.start("consumer", "--drain", KAFKA_SASL_PASSWORD="wrong")
        untrusted = pipeline.start("consumer", "--drain", KAFKA_SSL_CA_LOCATION=Authority(tmp_path / "other").ca)
        assert "WDTSYNC_KAFKA_SASL" in pipeline.finish(wrong, status=2).output
        assert "WDTSYNC_KAFKA_SSL_CA_LOCATION" in pipeline.finish(untrusted, status=1).output


def test_mysqls_certificate_is_checked_as_far_as_the_mode_says(pipeline, authority, tmp_path):
    by_name = pipeline.runner_url.replace(HOST, "localhost")
    for settings, said in [
        ({"SSL_CA": authority.ca}, None),
        ({"SSL_CA": authority.ca, "URL": by_name}, "not valid for 'localhost'"),
        ({"SSL_CA": authority.ca, "URL": by_name, "SSL_MODE": "VERIFY_CA"}, None),
        ({"SSL_CA": Authority(tmp_path / "other").ca}, "certificate failed the check"),
        ({"SSL_MODE": "verify_identity"}, "certificate failed the check"),
        ({"SSL_MODE": "required"}, None),
        ({"SSL_CA": authority.store}, "not a readable PEM file"),
        ({"SSL_CA": authority.ca, "SSL_MODE": "required"}, "checks no certificate"),
    ]:
        given = {f"MYSQL_{name}": value for name, value in ({"SSL_MODE": ""} | settings).items()}
        output = pipeline.run("wdtsync", "dlq", "list", status=2 if said else 0, **given).output
        assert not said or (said in output and "WDTSYNC_MYSQL_SSL_" in output)


def test_a_dba_runs_the_printed_sql_and_it_never_touches_another_jobs_tables(bare_pipeline):
    pipeline, runner = bare_pipeline, {"MYSQL_URL": bare_pipeline.runner_url}
    script = printed_sql(pipeline, **runner)
    as_dba(pipeline, f"CREATE DATABASE {pipeline.name}; CREATE TABLE {pipeline.name}.jry_wdt_shop (id INT)")
    with pytest.raises(pymysql.Error, match="these tables are from another job"):
        as_dba(pipeline, script)
    assert pipeline.column("SHOW TABLES") == ["jry_wdt_shop"]

    pipeline.rows("DROP TABLE @shop")
    assert "--print-sql" in pipeline.run("wdtsync", "init", status=1, **runner).output
    as_dba(pipeline, script)
    pipeline.run("wdtsync", "init", **runner)
    assert pipeline.column("SELECT COUNT(*) FROM @code") > [100]
    assert printed_sql(pipeline, **runner) == "-- The tables are up to date.\n"

    pipeline.rows("DELETE FROM @sync_migration WHERE version = 8")
    only_the_last = printed_sql(pipeline, **runner)
    assert ("sync_import" in only_the_last, "sales_trade" in only_the_last) == (True, False)
    pipeline.rows("INSERT INTO @sync_migration (version) VALUES (9999)")
    with pytest.raises(pymysql.Error, match="a newer wdtsync"):
        as_dba(pipeline, script)


def test_running_programs_ride_out_a_failover_to_a_stale_read_only_server_and_back(pipeline, erp, since, tmp_path):
    primary = pipeline.mysql
    with running(LightMysql(tmp_path)) as [standby], closing(Relay(primary.port)) as relay:
        pipeline.run("wdtsync", "init", MYSQL_URL=standby.url(pipeline.name))
        with standby.connect() as connection:
            connection.query(f"CREATE USER wdtsync_test IDENTIFIED BY '{primary.password}'")
            connection.query(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {pipeline.name}.* TO wdtsync_test")
            connection.query("SET GLOBAL read_only = ON")
        url = pipeline.runner_url.replace(f":{primary.port}/", f":{relay.port}/")
        placed = place_trades(erp, [since] * 3)
        programs = [pipeline.start(*c, MYSQL_URL=url) for c in (["poller", "--since", "1h"], ["consumer"])]
        wait_until(lambda: pipeline.trade_ids() == placed)

        relay.server_port = standby.port
        relay.cut_all()
        placed |= place_trades(erp, [time.time() + 1] * 3, first_id=4)
        wait_for_log(programs[1], "error 1290")
        wait_until(lambda: {order.id for order in pipeline.published()} == placed)
        assert len(pipeline.trade_ids()) == 3

        relay.server_port = primary.port  # the connections to the read-only server stay open
        wait_until(lambda: (pipeline.completeness()["landed_through"] or 0) > time.time() - 3)
        assert (pipeline.trade_ids(), pipeline.differences(), pipeline.open_letters()) == (placed, [], [])
        assert [program.poll() for program in programs] == [None, None]


def test_a_real_mysql_5_7_is_refused_by_name(bare_pipeline, tmp_path):
    with running(MysqlServer(tmp_path, "5.7")) as [old]:
        for command in (["wdtsync", "init"], ["consumer"]):
            output = bare_pipeline.run(*command, status=2, MYSQL_URL=old.url("wdtsync")).output
            assert "is version 5.7" in output
            assert "Use MySQL 8.0 or later" in output


def test_a_password_from_a_file_is_taken_as_it_is(pipeline):
    password = " p@ss#%41$x密码"
    pipeline.rows(f"CREATE USER {pipeline.name} IDENTIFIED BY %s REQUIRE SSL", password)
    pipeline.rows(f"GRANT SELECT ON {pipeline.name}.* TO {pipeline.name}")
    Path("secret").write_text(f"{password}\n", "utf-8-sig", newline="\r\n")
    url = f"mysql://{pipeline.name}@{HOST}:{pipeline.mysql.port}/{pipeline.name}"
    pipeline.programs.settings["WDTSYNC_MYSQL_SSL_MODE"] = "preferred"
    pipeline.run("wdtsync", "dlq", "list", MYSQL_URL=url, MYSQL_PASSWORD_FILE="secret")
    refusal = pipeline.run("wdtsync", "dlq", "list", status=2, MYSQL_URL=url.replace("@", f":{password}@")).output
    assert "WDTSYNC_MYSQL_PASSWORD is taken as typed" in refusal

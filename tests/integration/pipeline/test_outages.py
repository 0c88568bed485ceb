"""Servers that are not there: one-shot commands name them and fail, running programs wait."""

import socket
import time

import pytest

from sandbox.erp.contract import TRADE, stamp
from sandbox.ports import HOST
from tests.support.pipeline import stopped, wait_for_log, wait_until
from tests.support.records import HOUR, trade

ONE_SHOTS = [["wdtsync", "init"], ["poller", "--window"], ["poller", "--window", HOUR], ["consumer", "--drain"]]

either_server = pytest.mark.parametrize("name", ["mysql", pytest.param("kafka_server", marks=pytest.mark.own_kafka)])


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_one_shot_commands_name_an_unreachable_server_and_exit_1(pipeline, listening):
    with socket.socket() as nobody:
        nobody.bind((HOST, 0))
        if listening:
            nobody.listen()
        address = f"{HOST}:{nobody.getsockname()[1]}"
        wrong = {"KAFKA_BOOTSTRAP_SERVERS": address, "MYSQL_URL": f"mysql://user:hunter2@{address}/db"}
        runs = [(name, pipeline.start(*command, **{name: wrong[name]})) for name in wrong for command in ONE_SHOTS]
        for name, program in runs:
            output = pipeline.finish(program, status=1).output
            assert f"WDTSYNC_{name}" in output
            assert address in output
            assert "hunter2" not in output


@either_server
def test_running_programs_wait_for_a_server_at_start_and_in_mid_run(pipeline, erp, name):
    server = getattr(pipeline, name)
    with stopped(server):
        poller, consumer = pipeline.start("poller", "--since", stamp(time.time())), pipeline.start("consumer")
        for program in (poller, consumer):
            wait_for_log(program, f"{HOST}:{server.port}")
    erp.books.save(TRADE, trade(1))
    wait_until(lambda: pipeline.trade_ids() == {1})

    mentions = [program.output.count(f"{HOST}:{server.port}") for program in (poller, consumer)]
    with stopped(server):
        erp.books.save(TRADE, trade(2))
        for program, before in zip((poller, consumer), mentions, strict=True):
            wait_for_log(program, f"{HOST}:{server.port}", before + 1)
    wait_until(lambda: pipeline.trade_ids() == {1, 2})
    assert pipeline.dead_letters() == []


@either_server
def test_a_signal_during_an_outage_still_stops_both_programs(pipeline, erp, name):
    pipeline.forking = False  # a fork skips the interpreter's shutdown, where a client could hang or crash
    programs = [pipeline.start("poller", "--since", stamp(time.time())), pipeline.start("consumer")]
    erp.books.save(TRADE, trade(1))
    wait_until(lambda: pipeline.trade_ids() == {1})
    with stopped(getattr(pipeline, name)):
        erp.books.save(TRADE, trade(2))
        wait_until(
            lambda: any(call.parameters["end_time"] >= erp.books.get(TRADE, 2)["modified"] for call in [*erp.calls])
        )
        for program in programs:
            program.terminate()
        for program in programs:
            pipeline.finish(program)
    pipeline.run("poller", "--window")
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {1, 2}


def test_a_wrong_password_exits_2_and_is_not_shown(pipeline):
    url = pipeline.mysql.url(pipeline.name).replace(pipeline.mysql.password, "hunter2")
    for command in ("poller", "consumer"):
        output = pipeline.run(command, MYSQL_URL=url, status=2).output
        assert "WDTSYNC_MYSQL_URL" in output
        assert "hunter2" not in output

"""The ERP's clock jumps."""

import time

from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import wait_until
from tests.support.records import place, trade


def remarks(pipeline):
    return pipeline.column("SELECT cs_remark FROM @sales_trade ORDER BY trade_id")


def test_after_an_hour_ahead_the_cursors_go_back_and_the_claim_never_left_the_past(pipeline, erp, since):
    pipeline.start("poller", "--since", stamp(since), POLL_SWEEP_DELAY=8)
    pipeline.start("consumer")
    wait_until(lambda: pipeline.completeness()["complete_through"])
    erp.quirks.seconds_ahead = 3600
    erp.books.save(TRADE, trade(1, cs_remark="early"))
    wait_until(lambda: remarks(pipeline) == ["early"] and pipeline.cursor("transfers") > time.time() + 3000)
    erp.quirks.seconds_ahead = 0
    assert pipeline.completeness()["complete_through"] <= time.time()

    edited = time.time()
    for number in (1, 2):
        erp.books.save(TRADE, trade(number, cs_remark="later"))
    wait_until(lambda: remarks(pipeline) == ["later", "later"])
    wait_until(lambda: pipeline.completeness()["complete_through"] > edited)
    assert max(pipeline.cursor(s, name) for s in ("trades", "transfers") for name in ("live", "sweep")) <= time.time()


def test_a_run_from_cron_goes_back_to_when_the_last_one_ended_and_sweeps_what_it_reads_again(pipeline, erp, since):
    erp.quirks.seconds_ahead = 3600
    place(erp, trade(1, cs_remark="early"), time.time() + 3000)
    pipeline.catch_up(since, POLL_SWEEP_DELAY=60)
    assert (remarks(pipeline), pipeline.cursor() > time.time() + 3000) == (["early"], True)
    assert pipeline.cursor(name="sweep") <= time.time()

    erp.quirks.seconds_ahead = 0
    pipeline.rows("UPDATE @sync_cursor SET moved_at = moved_at - INTERVAL 5 MINUTE")
    for number in (1, 2):
        place(erp, trade(number, cs_remark="later"), time.time() - 200)
    pipeline.catch_up(since, POLL_SWEEP_DELAY=60)
    assert (remarks(pipeline), pipeline.cursor() <= time.time()) == (["later", "later"], True)


def test_a_clock_that_stays_ahead_sends_no_cursor_back(pipeline, erp, since):
    erp.quirks.seconds_ahead = 3600
    pipeline.catch_up(since)
    place(erp, trade(1), time.time() + 3601)
    wait_until(lambda: erp.books.now() > erp.books.entries(TRADE)[0].modified + 2)
    assert "went back" not in pipeline.run("poller", "--window").output
    assert len(pipeline.published()) == 1


def test_an_erp_that_is_behind_and_shows_it_only_by_refusing_is_still_read(pipeline, erp, since):
    erp.quirks.seconds_ahead, erp.quirks.date_header, erp.quirks.future_end_refused = -100, False, True
    place(erp, trade(1), since)
    pipeline.start("poller", "--stream", "trades", "--since", stamp(since))
    wait_until(pipeline.published)
    assert pipeline.cursor() <= erp.books.now()


def test_a_copied_tables_cursor_comes_back_from_the_future(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(10, overlap=60)
    source.download()
    pipeline.rows("UPDATE @sync_cursor SET read_through = NOW() + INTERVAL 1 HOUR, vouched_through = read_through")
    source.sync()
    assert pipeline.completeness("goods")["complete_through"] <= time.time() - 60

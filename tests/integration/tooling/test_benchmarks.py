"""That the benchmark's checks can fail, and that it still runs on today's commands."""

import pytest

from benchmarks.checksum import HEADERS, LINES
from benchmarks.loads import new_and_updated
from benchmarks.race import PIPELINE, Contender, take_turn
from benchmarks.sites import Servers
from benchmarks.virtual.crowd import Crowd
from benchmarks.virtual.runs import Runner
from core.errors import Failure
from sandbox.erp.quirks import Quirks


def test_the_tables_are_checked_down_to_one_field_and_one_stale_line(servers, tmp_path):
    loads = new_and_updated(tmp_path, 100)

    def tampering(site, loads):
        timings = PIPELINE.run(site, loads)
        yield next(timings)
        seconds = next(timings)
        assert seconds > 0
        assert site.check(loads[1].checksum) == 0
        for table in (HEADERS, LINES):
            site.rows(f"UPDATE {table} SET paid = paid + 0.0001 ORDER BY trade_id LIMIT 1")
            with pytest.raises(Failure, match="but the load is"):
                site.check(loads[1].checksum)
            site.rows(f"UPDATE {table} SET paid = paid - 0.0001 ORDER BY trade_id LIMIT 1")
        site.rows(f"INSERT INTO {LINES} SET trade_id = 1, rec_id = 1, header_modified = NOW()")
        yield seconds

    with pytest.raises(Failure, match="left 1 stale lines"):
        take_turn(Servers(*servers, tmp_path), Contender("tampering", tampering), loads)


def test_the_pipeline_runs_on_the_virtual_clock(servers, tmp_path):
    runner = Runner(Servers(*servers, tmp_path), tmp_path, {"WDTSYNC_POLL_SWEEP_DELAY": "30"}, real_time=False)
    runs = list(runner.run_all([Crowd(300, minutes=10)], {"steady paging": Quirks(sort="id")}, jobs=1))
    assert not runner.failures
    [found] = [run.values for run in runs]
    assert found["missing"] == 0
    assert found["calls"] >= found["fewest"] == 3
    assert found["p99"] > 5  # which every poll leaves for edits to settle
    assert found["swept_after"] > 30

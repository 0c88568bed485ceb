"""The comparison of MySQL with the simulated ERP, which other tests trust, for every kind of document."""

import pytest

from sandbox.comparison import compare
from sandbox.erp.contract import ALL_KINDS, TRANSFER, stamp
from tests.support.records import TEN

pytestmark = pytest.mark.streams


def test_a_company_lands_whole_and_a_change_or_a_loss_in_any_table_shows(pipeline, erp):
    for _ in range(2):  # the company makes few
        erp.documents.add(TRANSFER, TEN)
    erp.open_company(TEN).write_history(150, TEN, TEN + 2400)
    pipeline.run("wdtsync", "backfill", "--since", stamp(TEN - 5), "--until", stamp(TEN + 2405))
    pipeline.run("consumer", "--drain")

    def results():
        with pipeline.connect() as connection, connection.cursor() as sql:
            return [one for kind in ALL_KINDS for one in compare(sql, kind, erp.queries.everything("qimen", kind))]

    whole = results()
    assert [difference for one in whole for difference in one.differences] == []
    assert len(whole) == 18
    for one in whole:
        assert one.erp_rows > 1, one.table
        pipeline.rows(f"DELETE FROM {one.table} LIMIT 1")
        pipeline.rows(f"UPDATE {one.table} SET extra = '7' LIMIT 1")
    for one in results():
        assert sorted("extra is '7'" in said for said in one.differences) == [False, True], one.table

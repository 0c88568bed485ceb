"""Each report says what the gateway and the filters keep it from seeing."""

from sandbox.erp.contract import SHOP, stamp
from tests.support.old_job import OldJob
from tests.support.pipeline import WITH_DIRECTORIES
from tests.support.records import place, trade


def spots(report):
    return {
        (one["stream"], one["cause"]): one["shops"] and [shop["shop_no"] for shop in one["shops"]]
        for one in report["blind_spots"]
    }


def test_every_report_names_the_shops_that_the_direct_gateway_hides(pipeline, erp, since):
    def printed(*command, status=0):
        return pipeline.run("wdtsync", *command, status=status, LOG_LEVEL="error").output

    pipeline.gateway = "direct"
    place(erp, trade(1, shop_no="TM01", platform_id="1"), since)
    verify = ["verify", "--since", stamp(since)]
    pipeline.catch_up(since)
    assert "list of shops is not available" in printed(*verify)
    assert spots(pipeline.report(*verify)) == {("trades", "gateway"): None}

    pipeline.catch_up(since, **WITH_DIRECTORIES)
    OldJob(pipeline, "text")
    compare = ["compare", "--until", "now"]
    for command in (verify, compare, ["status"]):
        assert spots(pipeline.report(*command)) == {("trades", "gateway"): ["TB00", "TM01"]}
    for output in (
        printed(*verify),
        printed(*compare),
        printed("status"),
        printed("doctor"),
        printed("trace", "JY1", status=1),
    ):
        assert ("TM01 山岚天猫旗舰店" in output, "JD01" in output, "No differences" in output) == (True, False, False)
    assert "No differences" in printed(*verify, "--stream", "transfers")
    assert spots(pipeline.report(*compare, ERP_GATEWAY="")) == {("trades", "unknown_gateway"): ["TB00", "TM01"]}


def test_filters_an_unread_archive_and_pinduoduo_limit_a_report_too(pipeline, erp, since):
    erp.books.directories.save(SHOP, shop_no="PDD01", platform_id="39")
    pipeline.catch_up(since, **WITH_DIRECTORIES)
    filters = {"TRADES_SHOP_NO": "JD01,DY01,PDD01,自营商城", "TRANSFERS_TO_WAREHOUSE_NO": "WH01"}
    report = pipeline.report("verify", "--since", stamp(since), "--no-archive", **filters)
    assert report["agrees"]
    assert spots(report) == {
        ("trades", "pinduoduo"): ["PDD01"],
        ("trades", "filter"): ["TB00", "TM01"],
        ("trades", "archive"): None,
        ("transfers", "filter"): None,
    }
    assert "WDTSYNC_TRANSFERS_TO_WAREHOUSE_NO (WH01)" in report["blind_spots"][-1]["text"]

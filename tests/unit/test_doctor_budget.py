"""What `doctor` says when the settings ask for more calls than there are."""

from ops.doctor.budget import check_budget
from tests.support.reading import poller_settings


def checks(erp, **sections):
    return list(check_budget(poller_settings(erp, "qimen", **sections)))


def test_the_defaults_fit_and_so_do_fifty_shop_codes_but_for_the_audit(erp):
    assert [one.level for one in checks(erp)] == ["ok", "ok"]
    polls, audit = checks(erp, trades={"shop_no": [f"S{number}" for number in range(50)]})
    assert (polls.level, audit.level) == ("ok", "warn")
    assert "WDTSYNC_AUDIT_CALLS_PER_DAY to 5400" in audit.text


def test_twelve_warehouse_codes_stretch_the_polls(erp):
    polls, _ = checks(erp, transfers={"from_warehouse_no": [f"W{number}" for number in range(12)]})
    assert polls.level == "warn"
    assert "take 78 calls a minute" in polls.text

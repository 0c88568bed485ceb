"""Which fields are private, and what each privacy setting does to them."""

import pytest

from core.errors import SettingsError
from core.model.private_fields import private_fields
from core.settings.loader import validate
from core.settings.privacy import PrivacySettings
from core.settings.sections import PollerSettings
from producer.cleaning.cleaner import Cleaner
from sandbox.erp.contract import TRADE, TRANSFER, stamp
from sandbox.erp.server import client_settings
from schemas.streams import DECLARATIONS
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS
from tests.support.buyers import HASHED, KEY, PHONE, marked
from tests.support.pipeline import variables
from tests.support.records import TEN, trade


def cleaned(record, **settings):
    cleaner = Cleaner(TRADES, "sid", PrivacySettings(key=KEY, **settings))
    return cleaner.clean(record | {"modified": stamp(TEN)}, 0)


def test_the_private_fields_are_those_that_the_contract_marks():
    for stream, kind, names in (
        (TRADES, TRADE, ["trade", "trade_goods"]),
        (TRANSFERS, TRANSFER, ["transfer", "transfer_detail"]),
    ):
        known = kind.header_fields | kind.line_fields
        for name, fields in zip(names, [stream.fields, stream.lines[0].fields], strict=True):
            assert {field.name for field in fields if field.private and field.name in known} == marked(name)
    assert private_fields() >= marked("trade") | marked("transfer") | {"extra"}
    assert not marked("shop") & DECLARATIONS["shops"].header_columns.keys()
    assert not marked("warehouse") & DECLARATIONS["warehouses"].header_columns.keys()


@pytest.mark.parametrize(
    ("sent", "stored"),
    [(PHONE, HASHED), (int(PHONE), HASHED), (f" {PHONE}\n", HASHED)]
    + [(blank, None) for blank in ("", " ", None, "139****5678", "张＊", "***")],
)
def test_one_buyer_has_one_hash_and_a_starred_value_has_none(sent, stored):
    order = cleaned(trade(1, [{"remark": sent}], receiver_mobile=sent, receiver_area="浙江省"), mode="hash")
    assert (order.header.get("receiver_mobile"), order.lines[0].get("remark")) == (stored, stored)
    assert (order.header["receiver_area"], order.header.get("extra")) == ("浙江省", None)


def test_a_fields_own_setting_beats_the_mode():
    names = ["receiver_mobile", "receiver_telno", "buyer_nick", "logistics_no", "unheard_of"]
    record = trade(1, **dict.fromkeys(names, PHONE))

    def stored(**settings):
        return [*map(cleaned(record, **settings).header.get, [*names[:-1], "extra"])]

    clear, dropped = f'{{"unheard_of": "{PHONE}"}}', '{"unheard_of": null}'
    assert stored(drop="Receiver_Mobile") == [None, PHONE, PHONE, PHONE, clear]
    assert stored(mode="drop", keep="receiver_telno", hash="buyer_nick") == [None, PHONE, HASHED, PHONE, dropped]
    assert stored(mode="hash", keep="extra", drop="logistics_no") == [HASHED, HASHED, HASHED, None, clear]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"PRIVACY_MODE": "hash"}, "WDTSYNC_PRIVACY_KEY: not set"),
        ({"PRIVACY_HASH": "id_card"}, "WDTSYNC_PRIVACY_KEY: not set"),
        ({"PRIVACY_MODE": "hash", "PRIVACY_KEY": "..."}, "WDTSYNC_PRIVACY_KEY: under 16 characters"),
        ({"PRIVACY_MODE": "mask"}, "WDTSYNC_PRIVACY_MODE"),
        ({"PRIVACY_MOD": "drop"}, "WDTSYNC_PRIVACY_MOD is unknown; the nearest is WDTSYNC_PRIVACY_MODE"),
        ({"PRIVACY_DROP": "reciever_mobile"}, "the nearest is receiver_mobile"),
        ({"PRIVACY_DROP": "trade_no"}, "WDTSYNC_PRIVACY_DROP: 'trade_no' is no text field that can be hidden"),
        ({"PRIVACY_DROP": "id_card", "PRIVACY_KEEP": "id_card"}, "id_card is in WDTSYNC_PRIVACY_KEEP too"),
    ],
)
def test_settings_that_would_leak_are_refused(settings, said):
    servers = {"KAFKA_BOOTSTRAP_SERVERS": "kafka:9092", "MYSQL_URL": "mysql://u:p@mysql/db"}
    with pytest.raises(SettingsError, match=said) as refusal:
        validate(PollerSettings, client_settings("qimen", "erp", 1) | variables(servers | settings))
    assert refusal.value.exit_status == 2


@pytest.mark.parametrize(
    ("settings", "of_trades", "of_transfers"),
    [
        ({"drop": "transfers.remark"}, None, "drop"),
        ({"mode": "drop", "keep": "trades.*"}, None, "drop"),
        ({"hash": "remark", "drop": "Transfers.Remark"}, "hash", "drop"),
        ({"keep": "remark", "drop": "transfers.*,trades.remark"}, "drop", None),
    ],
)
def test_a_setting_can_name_one_stream(settings, of_trades, of_transfers):
    privacy = PrivacySettings(key=KEY, **settings)

    assert [privacy.hidden_fields(one).get("remark") for one in (TRADES, TRANSFERS)] == [of_trades, of_transfers]
    assert privacy.hidden_fields()["remark"] == ("hash" if of_trades == "hash" else "drop")


@pytest.mark.parametrize("entry", ["transfer.remark", "transfers.receiver_name", "transfers.transfer_no", "*"])
def test_a_stream_or_field_that_cannot_be_hidden_is_refused(entry):
    with pytest.raises(ValueError, match="is no text field that can be hidden; the nearest is"):
        PrivacySettings(drop=entry)


def test_a_name_that_is_private_elsewhere_is_hidden_where_it_comes_unannounced():
    assert PrivacySettings(mode="drop", keep="extra").hidden_fields(TRANSFERS)["receiver_name"] == "drop"

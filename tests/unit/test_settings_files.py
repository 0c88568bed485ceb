"""Settings files as people save them, secrets in files, and the example file."""

import re
import tomllib
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from core.errors import SettingsError
from core.kafka.clients import Kafka
from core.settings.loader import known_variables, load_settings, unknown_names
from core.settings.sections import AlertingSettings, ConsoleSettings, ConsumerSettings, PollerSettings, SwitchSettings
from core.settings.sources import read_values
from schemas.streams import DECLARATIONS

EXAMPLE = Path(__file__).parents[2] / "wdtsync.example.toml"
SERVERS = "WDTSYNC_KAFKA_BOOTSTRAP_SERVERS=127.0.0.1:1\nWDTSYNC_MYSQL_URL=mysql://u@127.0.0.1:1/d\n"


def save(name, text):
    """As Notepad does."""
    Path(name).write_text(text, "utf-8-sig", newline="\r\n")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (".env", "WDTSYNC_MYSQL_PASSWORD=p@#%41${x}$y"),
        (".env", "  export WDTSYNC_MYSQL_PASSWORD = 'p@#%41${x}$y'  # 数据库密码"),
        (".env", 'wdtsync_mysql_password="p@#%41${x}$y"'),
        (".env", "WDTSYNC_MYSQL_PASSWORD=p@#%41${x}$y\u3000# 全角空格"),
        ("wdtsync.toml", "# 数据库\n[mysql]\n  password = 'p@#%41${x}$y'  # 密码"),
    ],
)
def test_a_password_arrives_as_it_was_typed(name, line):
    save(".env", SERVERS)
    save(name, f"{line}\n{SERVERS if name == '.env' else ''}")
    assert load_settings(ConsumerSettings).mysql.url.password.get_secret_value() == "p@#%41${x}$y"


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (".env", "WDTSYNC_MYSQL_PASSWORD=“hunter2”", "WDTSYNC_MYSQL_PASSWORD in .env is in curly quotes"),
        (".env", "WDTSYNC_MYSQL_PASSWORD＝hunter2", "line 3 is not KEY=VALUE. It has the full-width '＝'"),
        (".env", "WDTSYNC_MYSQL_PASSWORD='hunter2", "line 3 is not KEY=VALUE"),
        (".env", "WDTSYNC_MYSQL_PASSWORD=hunter2\nWDTSYNC_MYSQL_PASSWORD_FILE=a", "has both"),
        (".env", "WDTSYNC_MYSQL_PASSWORD_FILE=hunter2", "WDTSYNC_MYSQL_PASSWORD_FILE names: No such file"),
        (".env", "WDTSYNC_MYSQL_URL=mysql://u:a@h/d\nWDTSYNC_MYSQL_PASSWORD=hunter2", "keep one"),
        (".env", "WDTSYNC_MYSQL_SSL_CA_FILE=ca.pem", "WDTSYNC_MYSQL_SSL_CA itself names a file"),
        (".env", "WDTSYNC_KAFKA_GRUOP=a", "WDTSYNC_KAFKA_GRUOP is unknown; the nearest is WDTSYNC_KAFKA_GROUP"),
        (".env", "WDTSYNC_KAFKA_SASL_PASSWD=hunter2", "the nearest is WDTSYNC_KAFKA_SASL_PASSWORD"),
        ("wdtsync.toml", "[mysql]\npassword = “hunter2”", "line 2, column 12). It has the full-width '“'"),
        ("wdtsync.toml", "[mysql]\npassword =\xa0'hunter2'", "no-break space"),
        ("wdtsync.toml", "[mysql]\npassword = hunter2", "Text needs quotes"),
        ("wdtsync.toml", '[mysql]\nssl_ca = "C:\\Users\\ca.pem"', "backslash in single quotes"),
    ],
)
def test_what_is_ambiguous_is_named_and_no_secret_is_shown(name, text, said):
    save(".env", SERVERS)
    save(name, f"{SERVERS if name == '.env' else ''}{text}")
    with pytest.raises(SettingsError, match=re.escape(said)) as raised:
        Kafka(load_settings(ConsumerSettings).kafka)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
@pytest.mark.parametrize("name", [".env", "wdtsync.toml"])
def test_a_file_that_is_not_utf8_is_named(name, encoding):
    Path(name).write_text("# 注释", encoding)
    with pytest.raises(SettingsError, match=f"{name}: it is not UTF-8"):
        read_values()


def test_a_missing_setting_comes_with_its_likely_cause():
    save(".env", "MYSQL_URL=x\nWDTSYCN_KAFKA_BOOTSTRAP_SERVERS=x")
    save("wdtsync.toml.txt", "")
    with pytest.raises(SettingsError) as raised:
        load_settings(ConsumerSettings)
    for said in (
        "(is MYSQL_URL meant?)",
        "(is WDTSYCN_KAFKA_BOOTSTRAP_SERVERS meant?)",
        "wdtsync.toml.txt is not read",
    ):
        assert said in str(raised.value)


def test_a_setting_that_is_given_twice_is_pointed_out():
    save(".env", "WDTSYNC_BATCH_SIZE=1\n\nWDTSYNC_BATCH_SIZE=2")
    with capture_logs() as logs:
        assert read_values() == read_values() == {"WDTSYNC_BATCH_SIZE": "2"}
    assert [(line["setting"], line["line"]) for line in logs] == [("WDTSYNC_BATCH_SIZE", 3)]


def test_a_secrets_file_is_read_only_by_the_commands_that_need_it(monkeypatch):
    save(".env", f"{SERVERS}WDTSYNC_KAFKA_SASL_PASSWORD=old")
    save("wdtsync.toml", "[erp]\napp_secret_file = 'erp'\n[tables.my_goods]\nsource_file = 'pim'")
    monkeypatch.setenv("WDTSYNC_KAFKA_SASL_PASSWORD_FILE", "kafka")
    monkeypatch.setenv("WDTSYNC_KAFKA_SASL_OAUTHBEARER_ASSERTION_FILE", "jwt")  # a property of librdkafka's
    save("kafka", "new\n")
    settings = load_settings(ConsumerSettings)
    assert settings.kafka.model_extra == {"sasl_password": "new", "sasl_oauthbearer_assertion_file": "jwt"}
    save("pim", "mysql://reader@pim/pim\n")
    assert settings.tables["my_goods"].source.get_secret_value() == "mysql://reader@pim/pim"
    save("erp", "\n")
    with pytest.raises(SettingsError, match="WDTSYNC_ERP_APP_SECRET_FILE names is empty"):
        load_settings(PollerSettings)


def test_the_example_file_holds_every_setting_and_the_true_defaults():
    text = EXAMPLE.read_text("utf-8")
    save("wdtsync.toml", re.sub(r"(?m)^#(?=[\w\[])", "", text))
    off = tuple(f"WDTSYNC_{name.upper()}_" for name, stream in DECLARATIONS.items() if not stream.enabled)
    shown = {name.replace("TABLES_PRICES", "TABLES_GOODS") for name in read_values()}  # `query` excludes `table`
    assert {name for name in known_variables(["goods"]) if not name.startswith(off)} <= shown
    assert {f"{start}ENABLED" for start in off} <= read_values().keys()
    assert unknown_names(read_values()) == {}

    models = PollerSettings, ConsumerSettings, AlertingSettings, ConsoleSettings, SwitchSettings
    save("wdtsync.toml", text)
    untouched = [load_settings(model) for model in models]
    with_defaults = re.sub(r"(?m)^#(?=\w.*# 默认值)", "", text)
    assert tomllib.loads(with_defaults)["poll"]["interval"] == 10
    save("wdtsync.toml", with_defaults)
    assert [load_settings(model).model_dump() for model in models] == [one.model_dump() for one in untouched]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[tables.goods]\nlimit = 'a'", "`limit` under [tables.goods] in wdtsync.toml is unknown."),
        ("[tables.goods]\nprimary_key = 'a'", "`primary_key` under [tables.goods] in wdtsync.toml is unknown."),
        (
            "[tables.my-goods]\nColums = 'a'",
            "`Colums` under [tables.my-goods] in wdtsync.toml is unknown; the nearest is `columns`.",
        ),
        ("[tables.a]\nkey = 'a'\n[tables.a.b]\nkey = 'a'", "`key` under [tables.a.b] in wdtsync.toml is unknown."),
        ("[privacy]\nmod = 'drop'", "`mod` under [privacy] in wdtsync.toml is unknown; the nearest is `mode`."),
        ("[privacy]\ncolour = 'a'", "`colour` under [privacy] in wdtsync.toml is unknown."),
        ("[kafka]\ngruop = 'a'", "`gruop` under [kafka] in wdtsync.toml is unknown; the nearest is `group`."),
        ("[kafka]\n'no.such' = 'a'", "`no.such` under [kafka] in wdtsync.toml is unknown."),
        ("[kafka]\nacks = 0", "`acks` under [kafka] in wdtsync.toml cannot be set"),
        ("[tables.goods]\ninterval = 'hunter2'", "`interval` under [tables.goods] in wdtsync.toml: Input should be"),
        ("[transfers]\nmin_status = -1", "`min_status` under [transfers] in wdtsync.toml: Input should be"),
        ("[mysql]\npassword = '“hunter2”'", "`password` under [mysql] in wdtsync.toml is in curly quotes"),
    ],
)
def test_a_wrong_toml_key_is_named_as_it_was_typed(text, said):
    save(".env", SERVERS)
    save("wdtsync.toml", text)
    with pytest.raises(SettingsError, match=f"^{re.escape(said)}") as raised:
        Kafka(load_settings(SwitchSettings).kafka)
    assert not re.search("hunter2|WDTSYNC_", str(raised.value))


def test_an_ignored_key_is_named_as_it_was_typed_and_an_overridden_one_is_not_blamed():
    save(".env", f"{SERVERS}WDTSYNC_MYSQL_TIMEOUT=1")
    save("wdtsync.toml", "colour = 1\n[batch]\nsize = 1\n[pol]\ninterval = 1\n[poll.deep]\ner = 1")
    with capture_logs() as logs:
        load_settings(ConsumerSettings)
    assert [(line["setting"], line.get("nearest")) for line in logs] == [
        ("`colour` in wdtsync.toml", None),
        ("`interval` under [pol] in wdtsync.toml", "`interval` under [poll]"),
        ("`er` under [poll.deep] in wdtsync.toml", None),
        ("WDTSYNC_MYSQL_TIMEOUT", None),
    ]
    save(".env", f"{SERVERS}WDTSYNC_BATCH_SIZE=0")
    with pytest.raises(SettingsError, match=r"^WDTSYNC_BATCH_SIZE: "):
        load_settings(ConsumerSettings)

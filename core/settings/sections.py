"""Declares the general sections of the settings, and says which sections each command needs."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyAddress,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from core.settings.privacy import PrivacySettings
from core.settings.sources import variable
from core.settings.streams import DirectorySettings, SourceSettings, StreamSettings, with_sections
from core.settings.types import (
    AnyCase,
    Gateway,
    GatewayName,
    HookUrl,
    HostNames,
    KafkaName,
    MysqlAddress,
    MysqlUrl,
    Password,
    Section,
    Servers,
)
from core.tables.settings import TableSettings
from schemas.declaration import Declaration, EditionName, Stream
from schemas.editions import EDITIONS, Edition
from schemas.streams import DECLARATIONS, DIRECTORIES, STREAMS


class EditionSettings(Section):
    """The part of the ERP's section that every command needs, since the tables' columns depend on it."""

    edition: Annotated[EditionName, AnyCase] = "enterprise"


class BudgetSettings(EditionSettings):
    """The part of the ERP's section that is needed by commands that never call the ERP."""

    calls_per_minute: int = Field(55, ge=1)


class ErpSettings(BudgetSettings):
    gateway: Gateway
    url: HttpUrl
    sid: str = Field(max_length=128)
    app_key: str
    app_secret: SecretStr
    target_app_key: str | None = Field(None, validate_default=True)
    # Flagship needs its own credentials on Qimen too, where the three above are Taobao's.
    direct_url: HttpUrl | None = Field(None, validate_default=True)
    direct_app_key: str | None = Field(None, validate_default=True)
    direct_app_secret: SecretStr | None = Field(None, validate_default=True)
    sign_method: Annotated[Literal["md5", "hmac", "hmac-sha256"], AnyCase] = "md5"
    timeout: float = Field(30, gt=0, le=3600)
    retry_wait: float = Field(1, gt=0, le=30)
    max_reply_mb: int = Field(64, ge=1, le=1024)

    @field_validator("target_app_key")
    @classmethod
    def _qimen_needs_it(cls, key: str | None, info: ValidationInfo) -> str | None:
        if key is None and info.data.get("gateway") == "qimen":
            raise ValueError("not set, and the qimen gateway needs it")
        return key

    @field_validator("direct_url", "direct_app_key", "direct_app_secret")
    @classmethod
    def _flagship_needs_it_on_qimen(cls, value: object, info: ValidationInfo) -> object:
        if value is None and (info.data.get("edition"), info.data.get("gateway")) == ("flagship", "qimen"):
            raise ValueError("not set, and the flagship edition needs it beside Qimen's")
        return value

    @field_validator("app_secret", "direct_app_secret")
    @classmethod
    def _has_its_salt(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        is_the_erps = (info.field_name == "app_secret") == (info.data.get("gateway") == "direct")
        needs_salt = is_the_erps and info.data.get("edition") == "flagship"
        if needs_salt and secret and not re.fullmatch(r"[^:\s]+:[^:\s]+", secret.get_secret_value()):
            raise ValueError("Flagship issues it as secret:salt; give both parts, with a plain colon between them")
        return secret

    @field_validator("url", "direct_url")
    @classmethod
    def _is_not_one_endpoint(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.query or (url.path or "").endswith(".php")):
            raise ValueError("give the router's URL, or the folder that holds the .php files, and no more")
        return url

    @property
    def edition_hint(self) -> str:
        """Returns advice if the secret has the form that the other edition issues, and else nothing."""
        if self.edition == "enterprise" and re.search("[:：]", self.app_secret.get_secret_value()):
            return (
                "WDTSYNC_ERP_APP_SECRET has a colon, as Flagship's has. For 旗舰版, set WDTSYNC_ERP_EDITION=flagship."
            )
        return ""


class PollSettings(Section):
    interval: float = Field(10, gt=0)
    settle: float = Field(5, ge=0, le=86400)
    sweep_delay: float = Field(900, ge=0, le=10**9)


class AuditSettings(Section):
    calls_per_day: int = Field(2000, ge=0, le=10**9)  # 0 turns the audit off
    days: int = Field(62, ge=1, le=3660)


class KafkaSettings(Section):
    """The `[kafka]` section. Any key that is not listed here is a librdkafka property."""

    model_config = ConfigDict(extra="allow")

    bootstrap_servers: Servers
    topic_prefix: KafkaName = "wdtsync"
    group: KafkaName = "wdtsync"
    partitions: int = Field(6, ge=1, le=1000)
    replication_factor: int | None = Field(None, ge=1, le=100)
    retention_days: int = Field(30, ge=1, le=36500)

    def topic(self, name: str) -> str:
        return f"{self.topic_prefix}.{name}"

    def stream(self, topic: str) -> str:
        return topic[len(self.topic_prefix) + 1 :]


TlsMode = Literal["disabled", "preferred", "required", "verify_ca", "verify_identity"]


class MysqlSettings(Section):
    password: Password | None = None
    url: MysqlUrl
    table_prefix: str = Field("jry_wdt_", pattern=r"^[A-Za-z0-9_]+$", max_length=24)
    ssl_ca: FilePath | None = None
    ssl_mode: Annotated[TlsMode | None, AnyCase] = None
    _edition: EditionName = PrivateAttr("enterprise")  # `BaseSettings` copies it from the ERP's section

    @field_validator("url")
    @classmethod
    def _with_the_password(cls, address: MysqlAddress, info: ValidationInfo) -> MysqlAddress:
        if not (password := info.data.get("password")):
            return address
        if address.password and address.password != password:
            raise ValueError("it holds a password, and WDTSYNC_MYSQL_PASSWORD another; keep one")
        return address.model_copy(update={"password": password})

    @field_validator("ssl_mode")
    @classmethod
    def _uses_the_ca(cls, mode: TlsMode | None, info: ValidationInfo) -> TlsMode | None:
        if mode and info.data.get("ssl_ca") and not mode.startswith("verify"):
            raise ValueError(f"{mode} checks no certificate, yet WDTSYNC_MYSQL_SSL_CA is set; keep one")
        return mode

    @property
    def edition(self) -> Edition:
        return EDITIONS[self._edition]

    @property
    def tls_mode(self) -> TlsMode:
        return self.ssl_mode or ("verify_identity" if self.ssl_ca else "preferred")


class OldSettings(Section):
    """Says where the tables are of the job that wdtsync replaces."""

    url: SecretStr | None = None
    table_prefix: str = "jry_wdt_"


class AlertSettings(Section):
    # Ignoring a mistyped name would leave someone waiting for alerts that never come.
    model_config = ConfigDict(extra="forbid")

    dingtalk_url: HookUrl | None = None
    dingtalk_secret: SecretStr | None = None
    wecom_url: HookUrl | None = None
    feishu_url: HookUrl | None = None
    feishu_secret: SecretStr | None = None
    webhook_url: HookUrl | None = None
    name: str = Field("", max_length=40)
    interval: float = Field(30, gt=0, le=3600)
    patience: float = Field(60, ge=0, le=86400)
    state: Path = Path(".wdtsync-alerts.json")


class ConsoleSection(Section):
    # Ignoring a mistyped `password` would leave the pages open to everyone on this machine.
    model_config = ConfigDict(extra="forbid")

    password: Annotated[Password, Field(min_length=8)] | None = None
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8686, ge=1, le=65535)
    names: HostNames = []
    proxy: IPvAnyAddress | None = None
    login_hours: float = Field(12, gt=0, le=720)


class DownloadSettings(Section):
    """Names mirrors to install Java, Kafka and the sandbox's databases from."""

    conda_url: HttpUrl | None = None
    maven_url: HttpUrl | None = None


class BatchSettings(Section):
    size: int = Field(500, ge=1, le=10_000)
    wait: float = Field(0.5, ge=0, le=60)


class DlqSettings(Section):
    limit: int = Field(100, ge=0)


class HistorySettings(Section):
    enabled: bool = True
    retention_days: int = Field(0, ge=0, le=36500)  # 0 is for ever
    keep_month_ends: bool = False


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class MetricsSettings(Section):
    port: int | None = Field(None, ge=1, le=65535)
    host: str = "127.0.0.1"


class HealthSettings(Section):
    max_age: int = Field(900, ge=1)


if TYPE_CHECKING:  # mypy cannot follow a base class that is made at run time

    class _DirectorySections(BaseModel): ...

    class _StreamSections(BaseModel): ...

    class _SectionsWithMinStatus(BaseModel): ...

else:
    _DirectorySections = with_sections(DIRECTORIES.values())
    _StreamSections = with_sections(STREAMS.values())
    _SectionsWithMinStatus = with_sections(one for one in STREAMS.values() if one.min_status is not None)


class WithMinStatuses(_SectionsWithMinStatus):
    """The sections that say which orders have rows. A command that does not read the ERP checks no other stream's."""

    def min_statuses(self) -> dict[str, int]:
        """Returns each stream's `min_status`, and 0 for a stream that has no such setting."""
        return {name: 0 if one.min_status is None else getattr(self, name).min_status for name, one in STREAMS.items()}


class WithEdition(BaseModel):
    erp: EditionSettings = Field(default_factory=EditionSettings)

    @property
    def edition(self) -> Edition:
        return EDITIONS[self.erp.edition]


class WithStreams(WithEdition, _StreamSections):
    """The sections of all streams of orders."""

    def of_stream(self, name: str) -> StreamSettings:
        section: StreamSettings = getattr(self, name)
        return section

    def enabled_streams(self) -> list[Stream]:
        return [stream for name, stream in self.edition.streams.items() if self.of_stream(name).enabled]


class BaseSettings(WithEdition):
    mysql: MysqlSettings
    log: LogSettings
    tables: dict[str, TableSettings] = {}  # by stream

    @model_validator(mode="after")
    def _tell_the_tables_their_edition(self) -> Self:
        self.mysql._edition = self.erp.edition
        return self


class CommonSettings(BaseSettings):
    """The sections that nearly every command needs."""

    kafka: KafkaSettings


class SwitchSettings(CommonSettings, WithMinStatuses):
    old: OldSettings
    privacy: PrivacySettings


class StatusSettings(CommonSettings):
    audit: AuditSettings = Field(default_factory=lambda: AuditSettings.model_validate({}))
    erp: BudgetSettings
    health: HealthSettings
    poll: PollSettings


class AlertingSettings(StatusSettings):
    alert: AlertSettings
    metrics: MetricsSettings


class ConsoleSettings(StatusSettings):
    console: ConsoleSection


class ProgramSettings(StatusSettings, WithMinStatuses):
    dlq: DlqSettings
    history: HistorySettings
    metrics: MetricsSettings


class PollerSettings(ProgramSettings, WithStreams, _DirectorySections):
    erp: ErpSettings
    privacy: PrivacySettings

    @model_validator(mode="after")
    def _can_use_each_gateway(self) -> Self:
        for name in (name for name in DECLARATIONS if getattr(self, name).gateway not in (None, self.erp.gateway)):
            if not self.edition.mixes_gateways:
                raise ValueError(f"{variable(name, 'gateway')} can differ from the account's only on Flagship")
            if self.erp.gateway == "direct":
                raise ValueError(f"{variable(name, 'gateway')} is qimen, which needs WDTSYNC_ERP_GATEWAY=qimen too")
        return self

    def of_directory(self, name: str) -> DirectorySettings:
        section: DirectorySettings = getattr(self, name)
        return section

    def gateway_of(self, source: Declaration) -> GatewayName:
        own: SourceSettings = getattr(self, source.name)
        return own.gateway_for(source, self.erp.gateway)

    def slow_streams(self) -> list[str]:
        """Returns the names of the streams that are on, and have a longer interval than the usual one."""
        names = (stream.name for stream in self.enabled_streams())
        return [name for name in names if (self.of_stream(name).interval or 0) > max(self.poll.interval, 1)]


class ConsumerSettings(ProgramSettings):
    batch: BatchSettings


class InstallSettings(BaseModel):
    download: DownloadSettings


# Between them, these have every section.
MODELS = AlertingSettings, ConsoleSettings, SwitchSettings, ConsumerSettings, PollerSettings, InstallSettings

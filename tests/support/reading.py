"""The poller's reading half, in this process and with no Kafka."""

from core.runtime.lifecycle import Lifecycle
from core.settings.privacy import PrivacySettings
from core.settings.sections import PollerSettings
from core.times import Window
from producer.cleaning.cleaner import Cleaner
from producer.erp.budget import OwnBudget
from producer.erp.client import ErpClient, Query
from producer.erp.clock import ErpClock
from producer.windows.reader import WindowReader, queries_for
from sandbox.erp.flagship import gateways as flagship
from sandbox.erp.server import client_settings
from sandbox.ports import HOST
from schemas.streams.trades import TRADES
from tests.support.records import HOUR


class NoWaiting(Lifecycle):
    def __init__(self):
        super().__init__()
        self.waits = []

    def sleep(self, seconds):
        self.waits.append(seconds)


class NoBudget(OwnBudget):
    """Grants every call at once. The budget has tests of its own."""

    def __init__(self):
        super().__init__(calls_per_minute=1, sleep=None)

    def take(self):
        pass


def poller_settings(erp, gateway, edition="enterprise", /, **sections):
    variables = (flagship.client_settings if edition == "flagship" else client_settings)(gateway, HOST, erp.port)
    given = {name.removeprefix("WDTSYNC_ERP_").lower(): value for name, value in variables.items()}
    unused = {"kafka": {"bootstrap_servers": HOST}, "mysql": {"url": f"mysql://unused@{HOST}/unused"}}
    sections["erp"] = given | sections.get("erp", {})
    return PollerSettings.model_validate({name: {} for name in PollerSettings.model_fields} | unused | sections)


def client(erp, gateway="qimen", lifecycle=None, edition="enterprise", **settings):
    erp_settings = poller_settings(erp, gateway, edition, erp=settings).erp
    return ErpClient(erp_settings, lifecycle or NoWaiting(), NoBudget(), ErpClock())


def fetch(erp_client, stream=TRADES, window=HOUR, size=None, **filters):
    query = Query(stream, stream.endpoints[erp_client._settings.gateway], filters)
    return erp_client.fetch(query, window, 0, size or stream.page_size)


def read(erp, wanted=HOUR, stream=TRADES, gateway="qimen", archive=False, max_reply_mb=64, **settings):
    """Returns the ids that were delivered, in order, and the windows that were not proven."""
    options = {name: settings.pop(name) for name in ("effort", "known_codes") if name in settings}
    queries = queries_for(
        stream, poller_settings(erp, gateway, stream.edition, **{stream.name: settings}), archive=archive
    )
    erp_client = client(erp, gateway, edition=stream.edition, max_reply_mb=max_reply_mb)
    reader = WindowReader(
        erp_client, queries, Cleaner(stream, "sid", PrivacySettings()), settings.get("page_size"), **options
    )
    delivered, unproven, start = [], [], wanted.start
    while start <= wanted.end:
        reading = reader.read(Window(start, wanted.end), lambda sighting: delivered.append(sighting.identity))
        unproven += reading.unproven
        start = reading.window.end + 1
    return delivered, unproven

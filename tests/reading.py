"""The poller's reading half, in this process and with no Kafka."""

from core.lifecycle import Lifecycle
from core.settings import ErpSettings, TradeSettings, TransferSettings
from core.streams import TRADES
from core.times import Window
from producer.cleaning import Cleaner
from producer.erp.client import ErpClient, Query
from producer.reader import WindowReader
from sandbox.erp.server import client_settings
from sandbox.servers import HOST
from tests.records import HOUR


class NoWaiting(Lifecycle):
    def __init__(self):
        super().__init__()
        self.waits = []

    def sleep(self, seconds):
        self.waits.append(seconds)


def client(erp, gateway="qimen", lifecycle=None, **settings):
    given = {n.removeprefix("WDTSYNC_ERP_").lower(): v for n, v in client_settings(gateway, HOST, erp.port).items()}
    return ErpClient(ErpSettings(**given | {"calls_per_minute": 100_000} | settings), lifecycle or NoWaiting())


def fetch(erp_client, stream=TRADES, window=HOUR, **filters):
    return erp_client.fetch(Query(stream, None, filters), window, 0, stream.page_size)


def read(erp, wanted=HOUR, stream=TRADES, gateway="qimen", **settings):
    """Returns the ids that were delivered, in order, and the windows that were not proven."""
    section = (TradeSettings if stream is TRADES else TransferSettings)(**settings)
    reader = WindowReader(client(erp, gateway), stream, section, Cleaner(stream, "sid"))
    delivered, unproven, start = [], [], wanted.start
    while start <= wanted.end:
        reading = reader.read(Window(start, wanted.end), lambda sighting: delivered.append(sighting.identity))
        unproven += reading.unproven
        start = reading.window.end + 1
    return delivered, unproven

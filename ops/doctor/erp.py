"""Checks the ERP's credentials, each endpoint and the clock."""

from collections.abc import Iterator
from urllib.parse import urlencode

from core.errors import Failure, Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.settings.sources import variable
from core.times import Window
from ops.doctor import Check, fail, ok, warn
from ops.reporting import blind_spots
from producer.cleaning.values import value_in
from producer.connections import DIRECT_GATEWAY_WARNING
from producer.erp.budget import Budget, OwnBudget, Priority
from producer.erp.client import ErpClient, Query
from producer.erp.clock import ErpClock
from producer.erp.refusals import BadCredentials, Refused
from producer.windows.reader import endpoint_of, queries_for
from schemas.streams.trades import TRADES


def impatient_client(settings: PollerSettings, lifecycle: Lifecycle) -> ErpClient:
    """Returns a client that retries quickly. It shares the account's call budget if the tables are there."""
    erp = settings.erp.model_copy(update={"retry_wait": min(settings.erp.retry_wait, 0.1)})
    database = Database(settings.mysql, impatient=True)
    try:
        with database.transaction() as sql:
            sql.execute(f"DELETE FROM {database.table('sync_call')} WHERE FALSE")
    except Failure:
        return ErpClient(erp, lifecycle, OwnBudget(erp.calls_per_minute, lifecycle.sleep), ErpClock())
    budget = Budget(database, erp.calls_per_minute, Priority.LIVE, lifecycle.sleep)
    return ErpClient(erp, lifecycle, budget, ErpClock(), database)


def check_erp(settings: PollerSettings, lifecycle: Lifecycle) -> Iterator[Check]:
    yield from _check_blind_spots(settings)
    erp, accepted = impatient_client(settings, lifecycle), False
    answered: set[str] = set()
    for query in (
        query for stream in settings.enabled_streams() for query in queries_for(stream, settings, archive=True)
    ):
        now = int(erp.clock.now())
        try:
            erp.fetch(query, Window(now - 120, now - 60), 0, 1)
        except BadCredentials as failure:
            yield fail("Credentials", failure)
            break
        except Failure as failure:
            if query.may_be_skipped_after(failure):
                said = failure.said if isinstance(failure, Refused) else ""
                yield warn("Endpoint", f"The pass with {urlencode(query.parameters)} is skipped. {said or failure}")
            elif query.archive:
                yield warn("Endpoint", f"For backfill and verify: {failure}")
            else:
                yield fail("Endpoint", failure)
            if isinstance(failure, Unavailable) and not accepted:
                break
        else:
            if not accepted:
                yield ok("Credentials", f"accepted by the {query.gateway} gateway")
            accepted = True
            name = " ".join([query.endpoint, *(f"for {name} {code}" for name, code in query.filter.items())])
            if name not in answered:  # its other passes are named only if they fail
                answered.add(name)
                yield ok("Endpoint", name)
    if accepted:
        yield from _check_directories(settings, erp)
        yield from _check_qimens_reach(settings, erp)
    if erp.clock.has_seen_a_date or accepted:
        yield _check_clock(erp.clock)


def _check_blind_spots(settings: PollerSettings) -> Iterator[Check]:
    if hint := settings.erp.edition_hint:
        yield warn("Edition", hint)
    if settings.erp.gateway == "direct":
        yield warn("Gateway", f"{DIRECT_GATEWAY_WARNING}. If you sell there, set WDTSYNC_ERP_GATEWAY=qimen.")
    shops = blind_spots.shops_in(Database(settings.mysql, impatient=True))
    yield from (warn("Not seen", spot.text) for spot in blind_spots.find(settings, shops, settings.enabled_streams()))


def _check_directories(settings: PollerSettings, erp: ErpClient) -> Iterator[Check]:
    for name, directory in settings.edition.directories.items():
        if not settings.of_directory(name).enabled:
            continue
        endpoint = endpoint_of(settings, directory)
        try:
            erp.fetch_list(directory, endpoint, 0, 0, 1, patient=True, gateway=settings.gateway_of(directory))
        except Failure as failure:
            yield warn("Endpoint", f"{failure} To do without the {name}, set {variable(name, 'enabled')}=false.")
        else:
            yield ok("Endpoint", endpoint)


def _check_qimens_reach(settings: PollerSettings, erp: ErpClient) -> Iterator[Check]:
    """Checks that Qimen also has an order that the direct gateway has, since no document says that it must."""
    stream, now = settings.edition.streams[TRADES.name], int(erp.clock.now())
    if not (settings.edition.mixes_gateways and settings.gateway_of(stream) == "qimen"):
        return
    window, direct = Window(now - 3600, now - 60), Query(stream, stream.endpoints["direct"], {}, gateway="direct")
    try:
        records = erp.fetch(direct, window, 0, 1).records
        if not (number := records and value_in(records[0], stream.number, stream.header_columns)):
            yield warn("Qimen", "The last hour has no order to show that Qimen serves other platforms than Taobao.")
        elif erp.fetch(Query(stream, endpoint_of(settings, stream), {stream.number: number}), window, 0, 1).records:
            yield ok("Qimen", "also has an order that the direct gateway has")
        else:
            yield fail("Qimen", f"It lacks {number}, which the direct gateway has. Ask the ERP's support why.")
    except Failure as failure:
        yield warn("Qimen", f"Could not check that it serves other platforms than Taobao. {failure}")


def _check_clock(clock: ErpClock) -> Check:
    if not clock.has_seen_a_date:
        return warn("Clock", "The ERP sends no Date header, so this machine's clock is trusted. Run NTP on it.")
    if abs(clock.offset) > 5:
        side = "ahead of" if clock.offset > 0 else "behind"
        text = f"The ERP's clock is {abs(clock.offset):.0f} s {side} this machine's, so wdtsync follows the ERP's."
        return warn("Clock", f"{text} Run NTP on this machine.")
    return ok("Clock", "within 5 s of the ERP's")

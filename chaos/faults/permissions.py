"""Makes the ERP withhold orders that it still has, so that they look deleted."""

from collections.abc import Callable
from random import Random

from chaos.stage import SWEEP_DELAY, Stage
from sandbox.erp.contract import ARCHIVED_TRADE, KINDS, TRADE
from sandbox.erp.server import Call


def archive_is_refused(stage: Stage, rng: Random) -> bool:
    def asks_the_archive(call: Call) -> bool:
        return call.parameters.get("method") == ARCHIVED_TRADE.method

    return _switch(stage, rng, "ERP: the archive refused", "archive_refused", True, asks_the_archive)


def look_ups_find_nothing(stage: Stage, rng: Random) -> bool:
    def is_a_look_up(call: Call) -> bool:
        return any(kind.number_key in call.parameters for kind in KINDS)

    return _switch(stage, rng, "ERP: look-ups find nothing", "look_ups_find_nothing", True, is_a_look_up)


def shop_is_hidden(stage: Stage, rng: Random) -> bool:
    """Hides one shop with no error."""

    def asks_for_trades(call: Call) -> bool:
        return call.parameters.get("method") == TRADE.method

    shop = stage.history.hidden_shop = stage.plan.shop_to_hide
    return _switch(stage, rng, "ERP: a shop hidden", "hidden_shops", (shop,), asks_for_trades)


def _switch(stage: Stage, rng: Random, name: str, quirk: str, value: object, meets_it: Callable[[Call], bool]) -> bool:
    """Sets a quirk for longer than the time between an order's two look-ups."""
    quirks, seconds = stage.erp.quirks, SWEEP_DELAY + rng.uniform(5, 15)
    usual = getattr(quirks, quirk)
    setattr(quirks, quirk, value)
    stage.note(f"{name}: begins")
    try:
        with stage.front.recording() as calls:
            stage.sleep(seconds)
    finally:
        setattr(quirks, quirk, usual)
    if met := sum(map(meets_it, calls)):
        stage.injected(name, f"{met} calls in {seconds:.0f} s")
    return met > 0

"""Chooses the account that a request is about, and keeps that choice in every link."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from flask import Flask, abort, g, request

from core.settings.sections import ConsoleSettings
from ops.close.settings import CloseSettings
from ops.console.previews import Previews

_OF_AN_ACCOUNT = ("overview", "orders", "periods")


class Served(NamedTuple):
    """What the pages need of one account."""

    settings: ConsoleSettings
    of_close: CloseSettings
    previews: Previews


Accounts = Mapping[str, Served]  # by name. The first is shown unless the address names another.


def choose_by_address(app: Flask, accounts: Accounts) -> None:
    """Sets `g.account` from the address, and not from a cookie: the same id is another order in another account."""
    names = [*accounts] if len(accounts) > 1 else []
    app.jinja_env.globals["accounts"] = names

    @app.before_request
    def choose() -> None:
        if (name := request.args.get("account", next(iter(accounts))).lower()) not in accounts:
            abort(404)
        g.account = name

    @app.url_defaults
    def keep(endpoint: str, values: dict[str, Any]) -> None:
        if names and "account" in g and endpoint.partition(".")[0] in _OF_AN_ACCOUNT:
            values.setdefault("account", g.account)

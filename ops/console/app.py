"""Puts the console's pages together, with what they all share: the language, the headers, the limits and the errors."""

import threading
from urllib.parse import urlencode

import structlog
from flask import Flask, Response, abort, g, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined, pass_context
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from core.errors import Failure
from core.settings.sections import ConsoleSection
from ops.close.reasons import stream_name
from ops.console import access, login, orders, overview, periods, words
from ops.console.accounts import Accounts, choose_by_address

_REQUESTS_A_PAGE = 8  # at once. More are refused, so that one slow page cannot take every thread.
_LIMITED = ("overview", "orders", "periods")
THREADS = _REQUESTS_A_PAGE * (len(_LIMITED) + 1)
_LANGUAGE_COOKIE = "wdtsync_language"
_YEAR = 365 * 86400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
log = structlog.get_logger()


def create_app(own: ConsoleSection, accounts: Accounts) -> Flask:
    app = Flask(__name__)
    # With the context, Jinja does not work a value out once and keep it for both languages.
    finalize = pass_context(lambda _, value: words.shown(value))
    app.jinja_options = {"finalize": finalize, "undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals |= words.FOR_TEMPLATES | {"has_login": bool(own.password), "this_page": _this_page}
    app.jinja_env.filters["stream_name"] = stream_name

    @app.before_request
    def check_host_and_choose_language() -> ResponseReturnValue | None:
        g.language = "en" if request.args.get("lang", request.cookies.get(_LANGUAGE_COOKIE)) == "en" else "zh"
        if access.is_own_name(own, request.headers.get("Host", "")):
            return None
        return Response(f"{words.both('error.host')}\n", 421, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        if "lang" in request.args:
            response.set_cookie(_LANGUAGE_COOKIE, g.language, max_age=_YEAR, httponly=True, samesite="Lax")
        return response

    @app.get("/health")
    def health() -> ResponseReturnValue:
        return Response("ok\n", mimetype="text/plain")

    if own.password:
        logins = access.Logins(own.password.get_secret_value(), 3600 * own.login_hours)
        # A browser shares cookies between ports, and two consoles on one host must not log each other out.
        prefix = next(iter(accounts.values())).settings.mysql.table_prefix
        app.register_blueprint(login.pages(logins, cookie=f"wdtsync_login_{own.port}_{prefix}"))
    choose_by_address(app, accounts)
    _limit_requests(app)
    app.register_blueprint(overview.pages(accounts))
    app.register_blueprint(orders.pages(accounts))
    app.register_blueprint(periods.pages(accounts))
    app.register_error_handler(Exception, _error_page)
    for name in app.jinja_env.list_templates():
        app.jinja_env.get_template(name)  # or the first visit would wait while they are compiled
    return app


def _limit_requests(app: Flask) -> None:
    places = {name: threading.Semaphore(_REQUESTS_A_PAGE) for name in _LIMITED}

    @app.before_request
    def take_a_place() -> None:
        if place := places.get(request.blueprint or ""):
            if not place.acquire(blocking=False):
                abort(503)
            g.place = place

    @app.teardown_request
    def give_it_back(_: BaseException | None) -> None:
        if place := g.pop("place", None):
            place.release()


def _error_page(error: Exception) -> ResponseReturnValue:
    if isinstance(error, ServiceUnavailable):
        return render_template("error.html", kind="busy", refresh=3), 503, {"Retry-After": "3"}
    if isinstance(error, HTTPException):
        return render_template("error.html", kind="missing" if error.code == 404 else "refused"), error.code or 400
    if isinstance(error, Failure):
        return render_template("error.html", kind="unavailable", detail=str(error)), 503
    # Not the query, which holds whatever somebody pasted.
    log.error("Unexpected error; this is a bug in wdtsync", page=request.endpoint, exc_info=error)
    return render_template("error.html", kind="bug"), 500


def _this_page(**changed: object) -> str:
    return f"?{urlencode(request.args.to_dict() | changed)}"

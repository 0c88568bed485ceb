"""Serves the login page, and sends there anyone who is not logged in."""

import math
import re

import structlog
from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ops.console.access import Logins, TooManyAttempts

_OPEN_PAGES = ("static", "health", "login.log_in", "login.log_out")
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")  # a browser takes //name and /\name for another host
log = structlog.get_logger()


def pages(logins: Logins, cookie: str) -> Blueprint:
    blueprint = Blueprint("login", __name__)

    @blueprint.before_app_request
    def require_login() -> ResponseReturnValue | None:
        if request.method == "POST" and request.origin and request.origin.partition("://")[2] != request.host:
            abort(403)
        if request.endpoint in _OPEN_PAGES or logins.is_valid(request.cookies.get(cookie, "")):
            return None
        return redirect(url_for("login.log_in", next=request.full_path.removesuffix("?")), 303)

    @blueprint.route("/login", methods=["GET", "POST"])
    def log_in() -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("login.html")
        try:
            token = logins.log_in(request.form.get("password", ""), request.remote_addr or "")
        except TooManyAttempts as refusal:
            page = render_template("login.html", minutes=math.ceil(refusal.seconds / 60))
            return page, 429, {"Retry-After": str(math.ceil(refusal.seconds))}
        if not token:
            log.warning("A login failed", address=request.remote_addr)
            return render_template("login.html", is_wrong=True), 403
        wanted = request.args.get("next", "")
        response = redirect(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
        response.set_cookie(cookie, token, httponly=True, samesite="Lax", secure=request.is_secure)
        return response

    @blueprint.post("/logout")
    def log_out() -> ResponseReturnValue:
        logins.log_out(request.cookies.get(cookie, ""))
        response = redirect(url_for("login.log_in"), 303)
        response.delete_cookie(cookie)
        return response

    return blueprint

"""Serves the list of months, and each month's verdict, figures, changes and workbook."""

import time
from concurrent.futures import wait
from decimal import Decimal
from typing import Any, NamedTuple

from flask import Blueprint, abort, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from core.finance import closes
from core.finance.closes import Close
from core.times import Window, to_second, to_text
from ops.close import labels, tables
from ops.close.outcome import Outcome
from ops.close.period import file_name, parse_month, title
from ops.console.accounts import Accounts
from ops.console.charts import Column, Scale
from ops.console.previews import Busy, Wanted
from ops.console.reading import Reader, reading

_MOST_MONTHS = 36
_WAIT_SECONDS = 4  # for a preview, before the page says that it is being worked out


class Month(NamedTuple):
    name: str  # such as 2026-11
    period: Window
    last_close: Close | None


def pages(accounts: Accounts) -> Blueprint:
    blueprint = Blueprint("periods", __name__)
    blueprint.context_processor(lambda: {"title_of": title, "labels": labels, "cells": tables.cells})

    @blueprint.get("/close")
    def show() -> ResponseReturnValue:
        settings, _, previews = accounts[g.account]
        typed = request.args.get("month", "").strip()
        if not (period := _begun_month(typed)):
            with reading(settings.mysql) as reader:
                return render_template("months.html", months=_months(reader), wrong=typed), 400 if typed else 200
        with reading(settings.mysql) as reader:
            last = len(closes.of_period(reader.database, reader.sql, period))
        against = request.args.get("against", last, type=int)
        if against != last and not 0 < against < last:
            abort(404)
        wanted = Wanted(period, g.language, against or None, last)
        try:
            preview = previews.get(wanted, replacing=request.args.get("replacing"))
        except Busy:
            abort(503)
        if not wait([preview.outcome], _WAIT_SECONDS).done:
            return render_template("waiting.html", period=period, refresh=1), 202
        if preview.outcome.exception():
            previews.forget(wanted, preview)  # so that the next visit tries again
        outcome = preview.outcome.result()
        return render_template("month.html", period=period, preview=preview, outcome=outcome, **_charts(outcome))

    @blueprint.get("/close/<month>/<preview_id>.xlsx")
    def workbook(month: str, preview_id: str) -> ResponseReturnValue:
        """Sends the workbook with the very figures that the page showed, or else shows the page anew."""
        if not ((preview := accounts[g.account].previews.find(preview_id)) and preview.path.exists()):
            return redirect(url_for(".show", month=month), 303)
        name = f"preview-{f'{g.account}-' * (len(accounts) > 1)}{file_name(preview.outcome.result().verdict.period)}"
        return send_file(preview.path, as_attachment=True, download_name=name)

    return blueprint


def _begun_month(typed: str) -> Window | None:
    try:
        period = parse_month(typed)
    except ValueError:
        return None
    return period if period.start <= time.time() else None


def _months(reader: Reader) -> list[Month]:
    """Returns this month and the earlier ones, back to the first payment."""
    sales = reader.rules.sales
    [row] = reader.rows(f"SELECT MIN({sales.time}) AS first FROM {sales.headers}")
    months, second = list[Month](), int(time.time())
    while not months or (row["first"] and second >= to_second(row["first"]) and len(months) < _MOST_MONTHS):
        period = parse_month(name := to_text(second)[:7])
        months.append(Month(name, period, [None, *closes.of_period(reader.database, reader.sql, period)][-1]))
        second = period.start - 1
    return months


def _charts(outcome: Outcome) -> dict[str, Any]:
    """Returns the rows by shop and by day, with the figures to draw: net sales if they are known, and cost."""
    totals = outcome.totals
    sales = "sales" if totals.net_sales is None else "net_sales"
    drawn = [name for name in (sales, "cost") if getattr(totals, name) is not None]
    days = [
        Column(str(day.day), str(day), [_amount(sums, name) for name in drawn])
        for day, sums in tables.sum_days(outcome.shop_days, totals, *outcome.verdict.days).items()
    ]
    shops = [
        (number, name, sums, _amount(sums, sales)) for number, name, *sums in tables.by_shop(outcome.shop_days).rows
    ]
    return {
        "drawn": drawn,
        "days": days,
        "day_scale": Scale.of([value for day in days for value in day.values]),
        "shops": sorted(shops, key=lambda shop: -shop[3]),
        "shop_scale": Scale.of([shop[3] for shop in shops]),
    }


def _amount(cells: list[object], figure: str) -> Decimal | int:
    cell = cells[list(labels.FIGURES).index(figure)]
    return cell if isinstance(cell, Decimal | int) else 0

"""Serves the search for orders, and each order's page."""

import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, NamedTuple

from flask import Blueprint, abort, g, render_template, request
from flask.typing import ResponseReturnValue

from core.finance.books import shops_in_common
from core.runtime.lifecycle import in_background
from core.status.stored_state import read_shops
from ops.close.labels import FIGURES
from ops.close.settings import CloseSettings
from ops.console.accounts import Accounts
from ops.console.reading import Reader, reading
from ops.console.story import MOST_LINES, Document, document, not_synced, order_of, sources_on, story
from ops.reporting import blind_spots
from ops.trace import pasted
from ops.trace.search import MOST_HITS, Hit, nearest, search

_OTHERS_SECONDS = 2  # for which a search waits for the other accounts
_ROUNDED_BY_EXCEL = re.compile(r"\d\.\d+E\+?\d+|\d{15}0{3,}", re.IGNORECASE)


class Answer(NamedTuple):
    """What one pasted number has led to."""

    typed: str
    hit: Hit | None  # the first
    documents: list[Document]  # orders, and any document whose order is not in MySQL
    has_more: bool

    @property
    def is_rounded(self) -> bool:
        return bool(_ROUNDED_BY_EXCEL.fullmatch(self.typed))


def pages(accounts: Accounts) -> Blueprint:
    blueprint = Blueprint("orders", __name__)
    blueprint.context_processor(lambda: {"figures": FIGURES, "most_lines": MOST_LINES, "most_hits": MOST_HITS})

    @blueprint.get("/orders")
    def find() -> ResponseReturnValue:
        if not (text := request.args.get("q", "")).strip():
            return render_template("search.html", answers=[])
        settings = accounts[g.account].of_close
        shops = shops_in_common(settings)
        others = {
            name: in_background(partial(_numbers_in, one.of_close, text))
            for name, one in accounts.items()
            if name != g.account
        }
        with reading(settings.mysql) as reader:
            try:
                found = search(reader.database, reader.sql, [*sources_on(reader)], text)
            except pasted.TooMany:
                return render_template("search.html", answers=[], most=pasted.MOST_NUMBERS), 400
            g.elsewhere = _found_in(others)
            answers = [_answer(reader, typed, hits, shops) for typed, hits in found.items()]
            documents = [one for answer in answers for one in answer.documents]
            if len(answers) == len(documents) == 1 and documents[0].stream is reader.rules.sales.stream:
                return _order_page(reader, documents[0].id, shops, answers[0])
            spots = blind_spots.find(settings, read_shops(reader.database, reader.sql), [reader.rules.sales.stream])
            return render_template(
                "search.html",
                answers=answers,
                is_partly_unseen=any(spot.cause != "archive" for spot in spots),
                not_synced=not_synced(reader),
                **_currency(reader, [*found]),
            )

    @blueprint.get("/orders/<int(signed=True):order_id>")
    def show(order_id: int) -> str:
        settings = accounts[g.account].of_close
        with reading(settings.mysql) as reader:
            return _order_page(reader, order_id, shops_in_common(settings), None)

    return blueprint


def _numbers_in(settings: CloseSettings, text: str) -> list[str]:
    """Returns those of the pasted numbers that an account has. A buyer does not know which account sold to them."""
    with reading(settings.mysql) as reader:
        found = search(reader.database, reader.sql, [*sources_on(reader)], text)
    return [typed for typed, hits in found.items() if hits]


def _found_in(searches: Mapping[str, Future[list[str]]]) -> dict[str, list[str] | None]:
    """Returns the numbers by account, with None for one that did not answer in time."""
    ended = wait(searches.values(), _OTHERS_SECONDS).done
    found = {name: one.result() if one in ended and not one.exception() else None for name, one in searches.items()}
    return {name: numbers for name, numbers in found.items() if numbers != []}


def _answer(reader: Reader, typed: str, hits: Sequence[Hit], shops: Collection[str] | None) -> Answer:
    sources, first = sources_on(reader), nearest(hits)
    wanted = dict.fromkeys(
        (sources[hit.stream], hit.id) if order_id is None else (reader.rules.sales, order_id)
        for hit, order_id in ((hit, order_of(reader, hit.stream, hit.id)) for hit in first[:MOST_HITS])
    )
    documents = [document(reader, source, key, shops) for source, key in wanted]
    return Answer(typed, hits[0] if hits else None, documents, len(first) > MOST_HITS)


def _order_page(reader: Reader, order_id: int, shops: Collection[str] | None, answer: Answer | None) -> str:
    told = story(reader, order_id, shops) or abort(404)
    return render_template("order.html", story=told, answer=answer, **_currency(reader, [told.order.number or ""]))


def _currency(reader: Reader, numbers: Sequence[str]) -> dict[str, Any]:
    """Says how far the orders have been read, and which of these numbers have a version that could not be stored."""
    status = reader.rows(
        "SELECT landed_through, complete_from FROM `${prefix}sync_status` WHERE stream = %(name)s",
        name=reader.rules.sales.name,
    )
    letters = reader.rows(
        "SELECT UPPER(number) AS number FROM `${prefix}sync_dead_letter` "
        "WHERE state <> 'retried' AND UPPER(number) IN %(numbers)s",
        numbers=[number.upper() for number in numbers] or [None],
    )
    times = status[0] if status else {"landed_through": None, "complete_from": None}
    return times | {"set_aside": {row["number"] for row in letters}}

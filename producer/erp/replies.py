"""Reads and parses a reply's body, within limits that bound time and memory."""

import json
import time
from itertools import accumulate
from typing import Any

import requests

from producer.erp.refusals import QueryFailed

DEEPEST_NESTING = 500  # well within what Python's parser can take
# Real replies have a comma or bracket about every 23 bytes. Denser ones cost far more memory than their size.
_MARKS_PER_MB = 2**16
_CHUNK_BYTES = 2**16
_NOT_MARK = bytes(set(range(256)) - set(b",[]{}"))
_NOT_BRACKET_OR_QUOTE = bytes(set(range(256)) - set(b'"[]{}'))
_IN_NO_ESCAPE = bytes(set(_NOT_BRACKET_OR_QUOTE) - set(rb"\/bfnrtu"))


class PastLimit(QueryFailed):
    """The reply is past one of our limits, so asking for the same again at once would not help."""


class ReplyTooLarge(PastLimit):
    pass


def read_body(response: requests.Response, most_mb: int, deadline: float) -> bytes:
    body = bytearray()
    # read1 returns what has arrived, so a reply that only trickles meets the deadline too.
    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
        body += chunk
        if len(body) > most_mb * 2**20:
            raise _too_large(f"{most_mb} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)


def parse(body: bytes, most_mb: int) -> Any:
    """Raises `ValueError` unless it is JSON. One order's broken text must not block the rest, so that passes."""
    most_marks = most_mb * _MARKS_PER_MB
    if len(body) > most_marks and len(body.translate(None, _NOT_MARK)) > most_marks:
        raise _too_large(f"{most_marks:,} commas and brackets")
    if _nesting(body) > DEEPEST_NESTING:
        raise PastLimit(f"The ERP's reply is past the limit of {DEEPEST_NESTING} levels of nesting.")
    # Fractions stay text, so that no amount passes through a float.
    return json.loads(body.decode("utf-8-sig", "surrogateescape"), strict=False, parse_float=str, parse_constant=str)


def _nesting(body: bytes) -> int:
    thinned = body.translate(None, _IN_NO_ESCAPE)  # only for speed: replace() is the slow step
    marks = thinned.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_BRACKET_OR_QUOTE)
    outside_strings = marks.replace(b'""', b"").split(b'"')[::2]
    return max(accumulate(1 if mark in b"[{" else -1 for part in outside_strings for mark in part), default=0)


def _too_large(limit: str) -> ReplyTooLarge:
    return ReplyTooLarge(f"The ERP's reply is past the limit of {limit}; WDTSYNC_ERP_MAX_REPLY_MB raises it.")

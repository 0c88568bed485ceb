"""Checks a set-up without changing it, and says how to fix each problem: `wdtsync doctor`."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str  # with the remedy, unless all is well


def ok(subject: str, text: str) -> Check:
    return Check("ok", subject, text)


def warn(subject: str, text: str) -> Check:
    return Check("warn", subject, text)


def fail(subject: str, text: object) -> Check:
    return Check("FAIL", subject, str(text))

"""Makes the ERP's replies fail, stall or break off."""

import time
from dataclasses import replace
from random import Random

from chaos.front import Spoiler
from chaos.stage import ERP_TIMEOUT, Stage
from sandbox.erp.server import Reply

_PATIENCE_SECONDS = 5
_FAILURE = {"flag": "failure", "code": 15, "message": "Remote service error"}
_ERROR_BODIES = [
    Reply.of({"response": {"errorcode": 1020, "message": "服务器繁忙", "total_count": 0}}),
    Reply.of({"response": _FAILURE | {"sub_code": "1013", "sub_message": "并发过高"}}),
    Reply.of({"error_response": {"code": 15, "msg": "Remote service error", "sub_code": "isp.http-read-timeout"}}),
    Reply.of({"response": {}}),
    Reply("<html>系统维护中</html>".encode()),
    Reply(b""),
]


def http_errors(stage: Stage, rng: Random) -> bool:
    status = rng.choice([302, 408, 500, 502, 503, 504])
    return _spoil(stage, "ERP: HTTP errors", lambda _: Reply(b"<html>Error</html>", status), rng.randint(1, 12))


def error_bodies(stage: Stage, rng: Random) -> bool:
    body = rng.choice(_ERROR_BODIES)
    return _spoil(stage, "ERP: error bodies", lambda _: body, rng.randint(1, 12))


def truncated_replies(stage: Stage, rng: Random) -> bool:
    """Cuts replies short. Either the connection drops, or a proxy passes on half a body as if it were whole."""
    spoilers: list[Spoiler] = [
        lambda reply: replace(reply, hangs_up=True),
        lambda reply: Reply(reply.body[: len(reply.body) // 2]),
    ]
    return _spoil(stage, "ERP: truncated replies", rng.choice(spoilers), rng.randint(1, 8))


def stalled_replies(stage: Stage, rng: Random) -> bool:
    """Stalls replies. Some outlast the client's timeout, and the others deliver a page that is out of date."""
    seconds = ERP_TIMEOUT * rng.choice([0.7, 2])
    return _spoil(stage, "ERP: stalled replies", lambda reply: replace(reply, stall_seconds=seconds), rng.randint(1, 2))


def rate_limit(stage: Stage, rng: Random) -> bool:
    seconds = rng.randint(1, 3)
    ban = {"flag": "failure", "code": 7, "message": "App Call Limited"}
    ban |= {"sub_code": "accesscontrol.limited-by-api-access-count"}
    ban |= {"sub_message": f"This ban will last for {seconds} more seconds"}
    erps_own = {"errorcode": 1012, "message": "调用过于频繁"}
    refusal = rng.choice([Reply.of({"response": ban}), Reply.of({"response": erps_own}), Reply(b"", 429)])
    with stage.front.spoiling(lambda _: refusal):
        if struck := stage.front.spoiled.acquire(timeout=_PATIENCE_SECONDS):
            stage.injected("ERP: rate limit", f"{seconds} s")
            stage.sleep(seconds)
    return struck


def _spoil(stage: Stage, kind: str, spoiler: Spoiler, calls: int) -> bool:
    """Spoils up to `calls` replies, which count as one fault. Returns whether it spoiled any."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    spoiled = 0
    with stage.front.spoiling(spoiler):
        while spoiled < calls and stage.front.spoiled.acquire(timeout=max(0, deadline - time.monotonic())):
            spoiled += 1
    if spoiled:
        stage.injected(kind, f"{spoiled} calls")
    return spoiled > 0

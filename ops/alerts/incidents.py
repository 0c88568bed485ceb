"""Turns the problems that each check finds into incidents, and remembers which channel was told of which."""

from collections.abc import Iterable

from pydantic import BaseModel

from ops.alerts.message import TITLES
from ops.status.problems import Problem

_SERVERS = ("mysql_down", "kafka_down")
_OFTEN_BRIEF = (*_SERVERS, "kafka_stuck", "unproven")


class Incident(BaseModel):
    problem: Problem
    since: float
    is_open: bool = False
    gone_since: float | None = None


class Told(BaseModel):
    incidents: dict[str, Problem] = {}
    quiet_until: float = 0


class Memory(BaseModel):
    """The incidents, and what each channel was told. It is kept in a file, since MySQL may be what is wrong."""

    incidents: dict[str, Incident] = {}
    told: dict[str, Told] = {}  # by channel

    def take_in(self, problems: Iterable[Problem], now: float, patience: float) -> None:
        """Updates the incidents from the problems that were found just now.

        A server may restart, and a problem may pause, for `patience` seconds without causing a message.
        """
        seen = {f"{TITLES[one.kind].split()[0]} {one.stream or ''}": one for one in problems if one.kind in TITLES}
        down = {one.kind for one in seen.values() if one.kind in _SERVERS}
        for key, problem in seen.items():
            incident = self.incidents.setdefault(key, Incident(problem=problem, since=now))
            incident.problem, incident.gone_since = problem, None
            incident.is_open |= problem.kind not in _OFTEN_BRIEF or now - incident.since >= patience
        for key, incident in list(self.incidents.items()):
            # While the server that would show the problem is down, nobody knows whether it is over.
            kind = incident.problem.kind
            cannot_tell = kind not in _SERVERS and ("kafka_down" if kind == "kafka_stuck" else "mysql_down") in down
            if key not in seen and not cannot_tell:
                incident.gone_since = incident.gone_since or now
                if not incident.is_open or now - incident.gone_since >= patience:
                    del self.incidents[key]

    @property
    def open(self) -> dict[str, Problem]:
        return {key: incident.problem for key, incident in self.incidents.items() if incident.is_open}

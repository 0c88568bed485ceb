"""Holds what the poller, the consumer and the operator's commands share."""

from core import aliases

aliases.install()

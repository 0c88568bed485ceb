"""Defines the errors, grouped by what the caller does next. Their text is for users and holds no secret."""


class Failure(Exception):
    """An error that waiting will not fix. The command ends with this text and status."""

    exit_status = 1


class SettingsError(Failure):
    """A setting is missing or wrong. The text names it."""

    exit_status = 2


class Unavailable(Failure):
    """An error that may pass. A running program waits and tries again, and a one-shot command fails."""


class Stopped(Exception):
    """SIGTERM or Ctrl-C arrived, and this is a safe place to leave."""

"""Defines the views that depend on which streams are installed. No migration makes them.

`wdtsync init` creates or replaces all of them, after the migrations, whenever their text has changed.
"""

from collections.abc import Collection

from schemas.views import finance, snapshots, stock


def views(installed: Collection[str]) -> dict[str, str]:
    """Returns each view's SELECT by its name, with `${prefix}` for the table prefix. A view follows those it uses."""
    return finance.views(installed) | snapshots.views(installed) | stock.views(installed)

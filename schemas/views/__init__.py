"""Defines the views that depend on which streams are installed. No migration makes them.

`wdtsync init` creates or replaces all of them, after the migrations, whenever their text has changed.
"""

from collections.abc import Collection

from schemas.editions import ENTERPRISE, Edition
from schemas.views import finance, snapshots, stock


def views(installed: Collection[str], edition: Edition = ENTERPRISE) -> dict[str, str]:
    """Returns each view's SELECT by its name, with `${prefix}` for the table prefix. A view follows those it uses."""
    return {
        name: select for kind in (finance, snapshots, stock) for name, select in kind.views(installed, edition).items()
    }

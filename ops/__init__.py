"""The `wdtsync` command."""

import core  # noqa: F401  # installs the aliases of moved modules

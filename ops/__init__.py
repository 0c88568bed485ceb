"""Holds the `wdtsync` command, with a folder for each subcommand or family of them."""

import core  # noqa: F401  # installs the aliases of moved modules

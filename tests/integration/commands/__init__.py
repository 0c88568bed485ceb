"""The subcommands of `wdtsync`."""

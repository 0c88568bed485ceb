"""The `wdtsync` command."""

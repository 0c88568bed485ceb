"""Serves read-only pages for people without a terminal: `wdtsync console`."""

"""Gives each stream as plain JSON, for other tools: `wdtsync mirror` and `wdtsync tail`."""

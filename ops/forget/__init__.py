"""Erases a buyer's details for good: `wdtsync forget`."""

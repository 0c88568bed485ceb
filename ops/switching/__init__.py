"""Helps to switch from another job's tables to ours: `wdtsync compare` and `wdtsync import`."""

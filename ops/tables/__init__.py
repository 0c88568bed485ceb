"""What the `wdtsync` command does for copied tables."""

"""Fills or mends the tables: `backfill`, `recover`, `replay`, `resync` and `confirm-key`."""

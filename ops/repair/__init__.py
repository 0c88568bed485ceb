"""Fills or repairs the tables: `backfill`, `recover`, `replay`, `resync` and `confirm-key`."""

"""Holds what `init`, `status` and `verify` do for copied tables."""

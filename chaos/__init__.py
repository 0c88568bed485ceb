"""Runs the real programs on real servers under seeded faults, and checks the result against the ERP: `make chaos`."""

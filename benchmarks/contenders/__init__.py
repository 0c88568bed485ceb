"""The ways of getting a load into MySQL that are timed against each other."""

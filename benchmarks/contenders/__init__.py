"""Holds the contenders: the ways of loading orders into MySQL that are timed against each other."""

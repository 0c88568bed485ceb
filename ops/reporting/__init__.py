"""Holds what several commands' reports share."""

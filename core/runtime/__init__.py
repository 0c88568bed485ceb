"""Starts and stops a command, and sets up its logs."""

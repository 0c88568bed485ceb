"""Writes each kind of message to its tables in MySQL."""

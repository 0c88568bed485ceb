"""Reads and writes what the pipeline keeps about itself in MySQL. Most modules serve one table."""

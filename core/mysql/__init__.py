"""Talks to MySQL: the connection, its errors, bulk writes and migrations."""

"""Reads a period's figures and exceptions, records each close, and explains what has changed since one."""

"""Serves the same business as the Flagship edition would: its gateways, methods, fields and codes."""

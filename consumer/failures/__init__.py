"""Handles bad messages, rejected batches, tables that cannot be written, and refused commits."""

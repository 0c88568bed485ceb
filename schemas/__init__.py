"""Declares the streams, and holds the message schemas and tables that are generated from the declarations.

A file in `avro/` or `migrations/` is never edited once it is released.
"""

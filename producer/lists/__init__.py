"""Reads the lists of shops and warehouses, which are small enough to be read whole each time."""

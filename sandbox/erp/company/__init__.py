"""Simulates one consistent business, whose documents, stock and books agree with each other."""

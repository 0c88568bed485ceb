"""Reads the copied tables from other databases. It is imported on demand, as SQLAlchemy is slow to load."""

"""Reading tables of other databases. Imported on demand, as SQLAlchemy is slow to load."""

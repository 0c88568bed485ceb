"""`wdtsync verify`, which compares the ERP with the rows that are really in the tables."""

"""`wdtsync verify`: the ERP against the rows that are really in the tables."""

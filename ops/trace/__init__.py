"""Follows one order through the ERP, Kafka and MySQL: `wdtsync trace`."""

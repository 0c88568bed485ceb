"""Creates the tables and topics: `wdtsync init`."""

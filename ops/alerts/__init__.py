"""Tells a chat group when something goes wrong, and when it is right again: `wdtsync alerts`."""

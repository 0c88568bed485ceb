"""Runs everything on one machine, with a broker of its own if need be: `wdtsync run`."""

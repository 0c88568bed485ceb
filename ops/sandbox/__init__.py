"""Runs the pipeline on a simulated ERP, to try it out: `wdtsync demo` and `wdtsync sandbox`."""

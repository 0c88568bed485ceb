"""Reports how the pipeline stands: `wdtsync status`."""

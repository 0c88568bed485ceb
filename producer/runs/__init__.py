"""The ways to run the poller on the streams of the ERP: until it is stopped, or once."""

"""Tables that are copied from other databases: what the poller and the consumer both know of them."""

"""Holds what the poller and the consumer both know about tables that are copied from other databases."""

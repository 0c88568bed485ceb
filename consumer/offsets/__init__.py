"""Keeps our own record of what was read from Kafka, and uses it to notice lost messages."""

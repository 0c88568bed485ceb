"""Monitoring, cron, managed servers and Kafka's own tools."""

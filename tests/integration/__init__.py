"""Tests that need Kafka, MySQL or another installed server."""

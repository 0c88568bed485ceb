"""Provides a local Kafka, MySQL and simulated ERP, for the demo and the tests."""

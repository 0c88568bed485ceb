"""Holds the documents that the ERP sends, and their form as Kafka messages."""

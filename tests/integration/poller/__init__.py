"""From the ERP to Kafka."""

"""The poller: reads the ERP and publishes whole orders to Kafka."""

"""The consumer group: writes Kafka's orders to MySQL."""

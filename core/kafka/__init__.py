"""Talks to Kafka: clients, confirmed publishing, partitions, the consumer group and dead letters."""

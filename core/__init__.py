"""What the poller, the consumer and the operator's commands share."""

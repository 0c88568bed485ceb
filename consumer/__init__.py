"""The consumer group: writes Kafka's orders to MySQL."""

import core  # noqa: F401  # installs the aliases of moved modules

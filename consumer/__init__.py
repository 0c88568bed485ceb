"""The consumer group, which writes Kafka's messages to MySQL. Its guarantee is in `checkpoint.py`."""

import core  # noqa: F401  # installs the aliases of moved modules

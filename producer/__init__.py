"""The poller: reads the ERP and publishes whole orders to Kafka."""

import core  # noqa: F401  # installs the aliases of moved modules

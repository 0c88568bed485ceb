"""Kafka and MySQL, set up to spend little CPU on the small amounts of data that tests have."""

import shutil
from contextlib import contextmanager

from sandbox.servers import KafkaServer, MysqlServer, start

_MYSQL_OPTIONS = [
    "--performance-schema=OFF",
    # Each migration makes dozens of tables, which is quicker without a file and stored statistics for each.
    "--innodb-file-per-table=OFF",
    "--innodb-stats-persistent=OFF",
    # A killed server still loses nothing, and no test cuts the power.
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=OFF",
    "--innodb-flush-method=nosync",
]
_KAFKA_PROPERTIES = {
    "num.network.threads": 1,
    "num.io.threads": 2,
    "metric.reporters": "",  # JMX
    "metadata.max.idle.interval.ms": 0,  # or an idle controller writes to its log twice a second
}


class LightMysql(MysqlServer):
    def _spawn(self, command):
        return super()._spawn([*command, *_MYSQL_OPTIONS])


class LightKafka(KafkaServer):
    def properties(self):
        return super().properties() | _KAFKA_PROPERTIES


@contextmanager
def running(*servers):
    """Starts the servers, and at the end kills them and deletes their data."""
    try:
        start(servers)
        yield servers
    finally:
        for server in servers:
            server.stop(kill=True)
            shutil.rmtree(server.folder, ignore_errors=True)

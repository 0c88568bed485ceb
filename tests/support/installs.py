"""`python -m tests.support.installs` installs now what the tests would wait for, and makes Kafka start faster."""

from sandbox.install import ensure_installed, mysqld
from sandbox.postgresql import postgresql_programs
from tests.support.managed import old_java
from tests.support.servers import archive_kafkas_classes
from tests.support.tools import chromium, kafka_consumer_groups, prometheus_program

if __name__ == "__main__":
    ensure_installed()
    postgresql_programs()
    mysqld("5.7")
    old_java()
    kafka_consumer_groups()
    prometheus_program("promtool")
    chromium()
    archive_kafkas_classes()

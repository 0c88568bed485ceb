"""`python -m tests.support.installs` installs now what the tests would wait for, and makes Kafka start faster."""

from concurrent.futures import ThreadPoolExecutor

from sandbox.install import ensure_installed, mysqld
from sandbox.postgresql import postgresql_programs
from tests.support.managed import old_java
from tests.support.servers import archive_kafkas_classes
from tests.support.tools import chromium, kafka_consumer_groups, mariadb, prometheus_program

if __name__ == "__main__":
    ensure_installed()
    with ThreadPoolExecutor() as pool:  # side by side, what comes from conda-forge, from Maven and from Debian
        jobs = [
            pool.submit(lambda: (postgresql_programs(), mysqld("5.7"), old_java())),
            pool.submit(lambda: (kafka_consumer_groups(), archive_kafkas_classes())),
            pool.submit(lambda: (prometheus_program("promtool"), chromium(), mariadb())),
        ]
    for job in jobs:
        job.result()

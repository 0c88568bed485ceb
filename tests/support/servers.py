"""Kafka and MySQL, set up to spend little CPU on the small amounts of data that tests have."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sandbox.install import ensure_installed, install_once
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
    # These spread a load over many cores, and only add work when several servers share two.
    "--innodb-log-writer-threads=OFF",
    "--innodb-sync-spin-loops=0",
    "--table-open-cache-instances=1",
]
_KAFKA_PROPERTIES = {
    "num.network.threads": 2,
    "num.io.threads": 4,
    "log.index.size.max.bytes": 2**16,
    "metric.reporters": "",  # JMX
    "metadata.max.idle.interval.ms": 0,  # or an idle controller writes to its log twice a second
}
_SHARED_FOLDER = "SHARED_KAFKA_FOLDER"  # the variable by which pytest's workers find it


class LightMysql(MysqlServer):
    def _spawn(self, command):
        return super()._spawn([*command, *_MYSQL_OPTIONS])


class LightKafka(KafkaServer):
    def properties(self):
        return super().properties() | _KAFKA_PROPERTIES


class _ArchivingKafka(LightKafka):
    """Writes the classes that it has loaded into `archive` when it ends."""

    def __init__(self, parent, archive):
        super().__init__(parent)
        self._archive = archive

    def _prepare(self):
        java, *arguments = super()._prepare()
        return [java, f"-XX:ArchiveClassesAtExit={self._archive}", *arguments]


def archive_kafkas_classes():
    """Runs Kafka once and keeps its parsed classes, which spares each later start a third of its CPU time."""
    archive = ensure_installed().kafka_classes

    def install(folder, scratch):
        written = scratch / "classes"
        written.mkdir()
        with running(_ArchivingKafka(scratch, written / archive.name)) as [kafka]:
            process = kafka.process
            process.terminate()
            process.wait()  # `stop` would kill it if it were slow, and leave half an archive
        written.rename(folder)

    install_once(archive.parent.name, install)


def reserve_shared_kafka():
    """Makes a folder for the broker that all of pytest's workers use. Returns a function that ends it."""
    folder = os.environ[_SHARED_FOLDER] = tempfile.mkdtemp(prefix="wdtsync-tests-")

    def end():
        LightKafka(Path(folder)).stop(kill=True)
        shutil.rmtree(folder, ignore_errors=True)

    return end


def shared_kafka():
    """Starts it for the first worker that asks. One Java that is warm costs far less than several that are cold."""
    folder = Path(os.environ[_SHARED_FOLDER])
    with FileLock(folder / "lock"):
        start([kafka := LightKafka(folder)])
    return kafka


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

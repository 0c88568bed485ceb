"""MariaDB and MySQL 5.7, which wdtsync can copy from but not write to."""

import os

from sandbox.ports import HOST
from sandbox.servers import MysqlServer
from tests.support.tools import mariadb

_QUICK = ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--innodb-log-file-size=8M"]


class Mysql57(MysqlServer):
    def __init__(self, parent):
        super().__init__(parent, "5.7")

    def _spawn(self, command):
        return super()._spawn([*command, *_QUICK, "--performance-schema=OFF", "--skip-ssl"])


class Mariadb(MysqlServer):
    name = "mariadb"

    def _prepare(self):
        root = mariadb()
        libraries = os.pathsep.join(map(str, [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]))
        server = ["env", f"LD_LIBRARY_PATH={libraries}", root / "usr/sbin/mariadbd", "--no-defaults", *_QUICK]
        server += [f"--basedir={root / 'usr'}", f"--datadir={self.folder / 'data'}", "--user=root"]
        server.append(f"--tmpdir={self.folder}")  # a server that starts deletes the temporary tables that it finds
        # Its installer needs the client's programs, and does no more than this.
        [tables] = root.glob("usr/share/*/*_system_tables.sql")
        (self.folder / "tables.sql").write_text(f"CREATE DATABASE mysql;\nUSE mysql;\n{tables.read_text()}")
        self._create_data(["sh", "-c", 'mkdir data && exec "$@" --bootstrap < tables.sql', "sh", *server])
        setup = self.folder / "setup.sql"
        setup.write_text(f"GRANT ALL ON *.* TO {self.user} IDENTIFIED BY '{self.password}' WITH GRANT OPTION;\n")
        return [*server, f"--init-file={setup}", f"--bind-address={HOST}", f"--port={self.port}", "--socket=socket"]

"""Plays the database administrator, who runs what `wdtsync init --print-sql` prints."""

import pymysql
from pymysql.constants import CLIENT

from sandbox.ports import HOST


def as_dba(pipeline, script):
    mysql = pipeline.mysql
    login = {"host": HOST, "port": mysql.port, "user": mysql.user, "password": mysql.password}
    with pymysql.connect(**login, client_flag=CLIENT.MULTI_STATEMENTS) as connection, connection.cursor() as sql:
        sql.execute(script)
        while sql.nextset():
            pass


def printed_sql(pipeline, **settings):
    return pipeline.run("wdtsync", "init", "--print-sql", **{"LOG_LEVEL": "error"} | settings).output

"""Runs a JSON list of statements from standard input, and prints the rows with tabs. It runs in chDB's own venv."""

import json
import sys

from chdb.session import Session

if __name__ == "__main__":
    with Session("clickhouse") as session:
        session.query("SET format_tsv_null_representation = ''")
        for statement in json.load(sys.stdin):
            print(session.query(statement, "TabSeparated"), end="")

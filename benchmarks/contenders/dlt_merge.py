"""Times dlt while it merges orders, with their lines as a child table. dlt is installed in a venv of its own."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.checksum import HEADERS, LINES
from benchmarks.contenders.loader import timed
from benchmarks.loads import Load, Timings
from benchmarks.sites import Site
from core.errors import Failure
from sandbox.erp.contract import TRADE
from sandbox.install import cache_folder, console, install_once

_REQUIREMENTS = Path(__file__).parents[1] / "dlt-requirements.txt"
_CHILD_TABLE = f"{HEADERS}__{TRADE.lines_key}"
_ID = "VARCHAR(128) NOT NULL"
_COLUMNS = """
    SELECT column_name AS name, data_type AS type, character_maximum_length AS length
    FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name = %s AND column_name IN %s ORDER BY ordinal_position
"""


def install() -> Path:
    def make_venv(venv: Path, _scratch: Path) -> None:
        console.print(f"Installing dlt into {cache_folder()} (once)")
        _install_step(sys.executable, "-m", "venv", venv)
        _install_step(venv / "bin" / "python", "-m", "pip", "install", "-q", "-r", _REQUIREMENTS)

    name = f"dlt-{hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()[:8]}"
    return install_once(name, make_venv, in_place=True) / "bin" / "python"


def run(site: Site, loads: Sequence[Load], *, tuned: bool = False) -> Timings:
    site.lines_table = _CHILD_TABLE
    _adapt_tables(site)
    # dlt would make it with the server's default character set, which may refuse emoji.
    site.rows(f"CREATE DATABASE {site.name}_staging CHARACTER SET utf8mb4")
    settings = {
        "folder": str(site.folder / "dlt"),
        "tuned": tuned,
        "table": HEADERS,
        "header_columns": site.rows(_COLUMNS, HEADERS, list(TRADE.header_fields)),
        "line_columns": site.rows(_COLUMNS, _CHILD_TABLE, [*TRADE.line_fields, "header_modified"]),
        "sample": next(loads[0].records()),
    }
    try:
        yield from timed(install(), "benchmarks.contenders.dlt_loader", settings, site, loads)
    finally:
        site.rows(f"DROP DATABASE {site.name}_staging")


def _install_step(*command: str | Path) -> None:
    step = subprocess.run(command, capture_output=True, text=True)
    if step.returncode:
        raise Failure(f"Could not install dlt: {(step.stderr or step.stdout)[-1000:]}")


def _adapt_tables(site: Site) -> None:
    """Adds dlt's columns to our tables, and two indexes without which its merge would scan them."""
    site.rows(f"ALTER TABLE {HEADERS} ADD _dlt_load_id VARCHAR(64) NOT NULL, ADD _dlt_id {_ID}, ADD KEY (_dlt_id)")
    site.rows(
        f"ALTER TABLE {LINES} RENAME {_CHILD_TABLE}, ADD _dlt_root_id {_ID}, ADD _dlt_parent_id {_ID}, "
        f"ADD _dlt_list_idx BIGINT NOT NULL, ADD _dlt_id {_ID}, ADD KEY (_dlt_root_id)"
    )

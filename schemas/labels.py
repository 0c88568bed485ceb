"""Reads an edition's `codes.tsv`, the Chinese and English labels that wdtsync ships for the ERP's codes."""

import csv
from importlib.resources import files

from schemas.declaration import EditionName

_PACKAGES = {"enterprise": "schemas", "flagship": "schemas.flagship"}


def shipped_labels(edition: EditionName = "enterprise") -> list[dict[str, str]]:
    lines = (files(_PACKAGES[edition]) / "codes.tsv").read_text("utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t"))

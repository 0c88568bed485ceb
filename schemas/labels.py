"""Reads `codes.tsv`, the Chinese and English labels that wdtsync ships for the ERP's codes."""

import csv
from importlib.resources import files


def shipped_labels() -> list[dict[str, str]]:
    return list(csv.DictReader((files("schemas") / "codes.tsv").read_text("utf-8").splitlines(), delimiter="\t"))

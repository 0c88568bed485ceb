"""A buyer's phone number with its hash, and the fields that the simulated ERP marks as private."""

import csv
import hmac
from importlib.resources import files

PHONE = "13912345678"
KEY = "a-long-key-for-tests"
HASHED = hmac.digest(KEY.encode(), PHONE.encode(), "sha256").hex()[:32]


def marked(name):
    lines = (files("sandbox.erp") / "contract" / f"{name}.tsv").read_text("utf-8").splitlines()
    return {row["name"] for row in csv.DictReader(lines, delimiter="\t") if row["privacy"] == "yes"}

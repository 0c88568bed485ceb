"""Holds what Flagship's declarations have in common."""

from schemas.declaration import IS_ARCHIVED, EditionName, Field

EDITION: EditionName = "flagship"
AMOUNT = "decimal(27,12)"  # the vendor's pages say 4 places, but replies have up to 12
FROM_ARCHIVE = Field(IS_ARCHIVED, "int", "1 表示本版本读自归档，由 wdtsync 填入", only="archive")


def on_direct(method: str) -> dict[str, str]:
    return {"direct": method}


def on_both(method: str) -> dict[str, str]:
    return on_direct(method) | {"qimen": f"wdt.{method.lower()}"}

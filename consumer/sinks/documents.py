"""Writes a JSON document as SQL that keeps its numbers exact.

MySQL's JSON parser misreads the last digit of some long numbers. Its SQL parser does not, so such a document is
built from its parts.
"""

import json
import re
from typing import Any

from core.mysql.upsert import row_literals
from core.tables.layout import Value

# The JSON parser is exact for up to 15 digits with no exponent.
_MAYBE_MISREAD = re.compile(r"[\d.]{16}|\d[eE]")


def document_literal(text: Value) -> bytes:
    if isinstance(text, str) and _MAYBE_MISREAD.search(text):
        try:
            if built := _built(json.loads(text)):
                return b"CAST(%b AS JSON)" % built
        except (ValueError, OverflowError, RecursionError):
            pass  # MySQL says what is wrong with the text
    return row_literals([text])


def _built(node: Any) -> bytes | None:
    """Returns the SQL for a node that holds a double, or None for one that is safe as text."""
    if isinstance(node, float) or (isinstance(node, int) and not -(2**63) <= node < 2**64):
        return b"%.17e" % node  # an exponent makes it a double, and not a decimal
    if not isinstance(node, dict | list):
        return None
    children = list(node.values()) if isinstance(node, dict) else node
    if not any(parts := [_built(child) for child in children]):
        return None
    values = [part or _parsed(child) for part, child in zip(parts, children, strict=True)]
    if isinstance(node, list):
        return b"JSON_ARRAY(%b)" % b",".join(values)
    return b"JSON_OBJECT(%b)" % b",".join(b"%b,%b" % (row_literals([k]), v) for k, v in zip(node, values, strict=True))


def _parsed(node: Any) -> bytes:
    return b"CAST(%b AS JSON)" % row_literals([json.dumps(node, ensure_ascii=False)])

"""Writes a stream's Avro schema, with one line for each field."""

import json
from collections.abc import Iterable

from schemas.declaration import AvroField, Declaration, Lines, Stream

_SID = {"name": "sid", "type": "string", "doc": "The ERP account."}
_FETCHED_AT = {
    "name": "fetched_at",
    "type": "long",
    "doc": "When the ERP was asked, in Unix microseconds by its clock.",
}
_MODIFIED = {"name": "modified", "type": "string", "doc": "Normally the order's own `modified`."}
_DIGEST = {"name": "digest", "type": "string", "doc": "Equal for equal header and lines."}
_HOW_TO_READ = (
    "A field with `sql` is a column of that type, `codes` names its labels in codes.tsv, and `private` puts it under "
    "the privacy mode. Decimals and times (Beijing) are validated strings. An empty string is NULL."
)


def text(declaration: Declaration) -> str:
    if isinstance(declaration, Stream):
        doc = f"One whole {declaration.noun}. {_HOW_TO_READ}"
        version = _nested(
            '{"name": "version", "doc": "Of two messages for one order, the greater pair wins.", '
            '"type": {"type": "record", "name": "Version", "fields": [',
            [_MODIFIED, _FETCHED_AT],
            "]}}",
        )
        fields = [_json(_SID), version, *map(_json, [_DIGEST, *declaration.header_fields])]
        fields += [_list_of_lines(declaration, lines) for lines in declaration.lines]
    else:
        doc = (
            f"One {declaration.noun}. Only these fields leave the poller: the others can hold credentials and contacts."
        )
        fetched_at = _FETCHED_AT | {"doc": f"{_FETCHED_AT['doc']} The greater wins."}
        fields = [*map(_json, [_SID, fetched_at, *declaration.header_fields])]
    namespace = "wdtsync" if declaration.edition == "enterprise" else f"wdtsync.{declaration.edition}"
    about = {"type": "record", "namespace": namespace, "name": declaration.record, "doc": doc}
    head = "".join(f"  {_json(key)}: {_json(value)},\n" for key, value in about.items())
    return "{\n" + head + '  "fields": [\n    ' + ",\n    ".join(fields) + "\n  ]\n}\n"


def _list_of_lines(stream: Stream, lines: Lines) -> str:
    record = stream.record + ("Line" if lines.name == stream.line_list else lines.name.title().replace("_", ""))
    doc = "The lines that the ERP sent. The order may have more." if lines.partial else "Every line of the order."
    start = f'{{"name": "{lines.name}", "doc": "{doc}", "type": {{"type": "array", "items": '
    return _nested(f'{start}{{"type": "record", "name": "{record}", "fields": [', stream.fields_of(lines), "]}}}")


def _nested(start: str, fields: Iterable[AvroField], end: str) -> str:
    return f"{start}\n      " + ",\n      ".join(map(_json, fields)) + f"\n    {end}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

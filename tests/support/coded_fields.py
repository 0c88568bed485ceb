"""The table, column and code list of each field that holds a code."""

from schemas.streams import STREAMS

CODED = [
    (table, field["name"], field["codes"])
    for stream in STREAMS.values()
    for table, fields in [
        (stream.table, stream.header_fields),
        *((stream.table_of(one), stream.fields_of(one)) for one in stream.lines),
    ]
    for field in fields
    if "codes" in field
]

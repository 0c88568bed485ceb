"""The dictionary of codes agrees with the columns."""

from schemas.labels import shipped_labels
from schemas.streams import DECLARATIONS
from tests.support.coded_fields import CODED


def test_every_field_of_the_dictionary_belongs_to_a_column():
    used = {field.get("codes") for source in DECLARATIONS.values() for field in source.header_fields}
    assert {row["field"] for row in shipped_labels()} == (used | {field for *_, field in CODED}) - {None}

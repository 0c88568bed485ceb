"""Writes the Avro schemas, migrations and reference page that follow from the declarations: `make generate`."""


class CannotGenerate(Exception):
    """A declaration is wrong, or asks for a change that would lose stored data. The text says what to do."""

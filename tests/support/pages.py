"""Reads the pages of the manual, and runs the SQL in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE_NUMBER = "JY202611110001"


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def statements(name):
    """By the heading that they stand under."""
    sections = (section.partition("\n") for section in re.split(r"(?m)^## ", page(name))[1:])
    blocks = {heading: "".join(re.findall(r"(?s)```sql\n(.*?)```", text)) for heading, _, text in sections}
    return {heading: block.strip().removesuffix(";").split(";\n") for heading, block in blocks.items() if block}


def run_documented(pipeline, name, heading, number=EXAMPLE_NUMBER, **variables):
    """The last statement's rows, as tuples. `variables` take the place of the page's own SET."""
    with pipeline.connect() as connection, connection.cursor() as sql:
        for statement in statements(name)[heading]:
            for variable, value in variables.items():
                sql.execute(f"SET @{variable} = %s", [value])
            sql.execute(statement.replace(EXAMPLE_NUMBER, number))
        return [tuple(row.values()) for row in sql.fetchall()]

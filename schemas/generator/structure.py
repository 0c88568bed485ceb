"""Holds the definitions of the streams' tables and views, and turns them into `structure.sql` and back."""

import re
from dataclasses import dataclass

_INTRODUCTION = """\
-- The streams' tables and views, as the migrations leave them. This file is never run: `make generate` writes it,
-- and compares the declarations with it to find the next migration."""
_TABLE = re.compile(
    r"CREATE TABLE IF NOT EXISTS `\$\{prefix\}(\w+)` \(\n  (.*?)\n\) (.*?) COMMENT='(.*?)';\n", re.DOTALL
)
_VIEW = re.compile(r" VIEW `\$\{prefix\}(\w+)` AS\n(.*?);\n", re.DOTALL)


def prefixed(name: str) -> str:
    """Quotes the name of a table or view. The migration runner fills in the prefix."""
    return f"`${{prefix}}{name}`"


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]  # each one's type and comment, as SQL
    key: str  # the primary key's columns, as SQL
    indexes: dict[str, str]  # likewise
    options: str
    comment: str

    def create(self) -> str:
        parts = [f"`{name}` {definition}" for name, definition in self.columns.items()]
        parts += [f"PRIMARY KEY {self.key}", *(f"KEY `{name}` {columns}" for name, columns in self.indexes.items())]
        body = ",\n  ".join(parts)
        return (
            f"CREATE TABLE IF NOT EXISTS {prefixed(self.name)} (\n  {body}\n) {self.options} COMMENT='{self.comment}'"
        )


def create_view(name: str, select: str) -> str:
    # Without MERGE, MySQL would copy the whole table before it applies a query's conditions.
    return f"CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW {prefixed(name)} AS\n{select}"


@dataclass(frozen=True)
class Structure:
    tables: dict[str, Table]
    views: dict[str, str]  # each one's SELECT

    @classmethod
    def parse(cls, text: str) -> "Structure":
        tables = {
            name: Table(
                name,
                columns=dict(re.findall(r"(?m)^ *`(\w+)` (.*?),?$", body)),
                key=re.findall(r"(?m)^ *PRIMARY KEY (.*?),?$", body)[0],
                indexes=dict(re.findall(r"(?m)^ *KEY `(\w+)` (.*?),?$", body)),
                options=options,
                comment=comment,
            )
            for name, body, options, comment in _TABLE.findall(text)
        }
        return cls(tables, dict(_VIEW.findall(text)))

    @property
    def names(self) -> set[str]:
        return {*self.tables, *self.views}

    def statements(self) -> list[str]:
        return [*map(Table.create, self.tables.values()), *(create_view(*view) for view in self.views.items())]

    def text(self) -> str:
        return _INTRODUCTION + "\n" + "".join(f"\n{statement};\n" for statement in self.statements())

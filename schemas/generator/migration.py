"""Works out the SQL that brings the tables up to the declarations. Each statement is safe to repeat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from schemas.generator import CannotGenerate
from schemas.generator.structure import Structure, Table, create_view, prefixed

_BY_HAND = "If that is really wanted, write the migration yourself, and make the same change in schemas/structure.sql."


@dataclass(frozen=True)
class Migration:
    statements: list[str]
    names: set[str]  # of the tables and views that it changes

    def text(self) -> str:
        return "-- Written by `make generate`.\n" + "".join(f"\n{statement};\n" for statement in self.statements)


def between(old: Structure, new: Structure) -> Migration | None:
    """Returns None if nothing differs. It refuses any change that could lose what users have stored."""
    if gone := sorted(old.names - new.names):
        raise CannotGenerate(f"The declarations no longer have {', '.join(gone)}, which users may rely on. {_BY_HAND}")
    changes = {
        name: [*_alterations(old.tables[name], table)] if name in old.tables else [table.create()]
        for name, table in new.tables.items()
    }
    changed = {name: statements for name, statements in changes.items() if statements}
    for name, select in new.views.items():
        if gone := sorted(_named_in(old.views.get(name, "")) - _named_in(select)):
            raise CannotGenerate(
                f"The view {name} would lose its column {gone[0]}, or change what it means. {_BY_HAND}"
            )
        if select != old.views.get(name):
            changed[name] = [create_view(name, select)]
    return Migration([one for some in changed.values() for one in some], set(changed)) if changed else None


def _named_in(select: str) -> set[str]:
    """Returns the columns that a view has beside those of its own table."""
    return set(re.findall(r"(?m)^  .*?(\w+),?$", select))


def _alterations(old: Table, new: Table) -> Iterator[str]:
    _refuse_losses(old, new)
    alter = f"ALTER TABLE {prefixed(new.name)}"
    for name, definition in new.columns.items():
        if name not in old.columns:
            # By its comment too: a user's own column of that name must stop the migration, not be written over.
            ours = f"column_name = '{name}' AND column_comment = {_type_and_comment(definition)[1]}"
            yield _only_if(f"NOT {_exists('columns', new, ours)}", f"{alter} ADD COLUMN `{name}` {definition}")
        elif definition != old.columns[name]:
            yield f"{alter} MODIFY COLUMN `{name}` {definition}"
    for name in sorted(old.indexes.keys() | new.indexes.keys()):
        has_it = _exists("statistics", new, f"index_name = '{name}'")
        if name in old.indexes and old.indexes[name] != new.indexes.get(name):
            yield _only_if(has_it, f"{alter} DROP KEY `{name}`")
        if name in new.indexes and new.indexes[name] != old.indexes.get(name):
            yield _only_if(f"NOT {has_it}", f"{alter} ADD KEY `{name}` {new.indexes[name]}")
    if new.comment != old.comment:
        yield f"{alter} COMMENT = '{new.comment}'"


def _refuse_losses(old: Table, new: Table) -> None:
    if new.key != old.key:
        raise CannotGenerate(f"The key of {new.name} would change from {old.key} to {new.key}. {_BY_HAND}")
    for name, definition in old.columns.items():
        if name not in new.columns:
            raise CannotGenerate(f"{new.name}.{name} is no longer declared, and its values would be lost. {_BY_HAND}")
        before, after = _type_and_comment(definition)[0], _type_and_comment(new.columns[name])[0]
        if before != after:
            raise CannotGenerate(f"{new.name}.{name} would change from {before} to {after}. {_BY_HAND}")


def _type_and_comment(definition: str) -> tuple[str, str]:
    kind, _, comment = definition.partition(" COMMENT ")
    return kind, comment


def _exists(catalogue: str, table: Table, condition: str) -> str:
    return (
        f"EXISTS(SELECT 1 FROM information_schema.{catalogue} WHERE table_schema = DATABASE()\n"
        f"  AND table_name = '${{prefix}}{table.name}' AND {condition})"
    )


def _only_if(condition: str, statement: str) -> str:
    """Wraps DDL in a condition, since MySQL's ALTER TABLE has no IF NOT EXISTS."""
    quoted = statement.replace("'", "''")
    return f"SET @ddl = IF({condition},\n  '{quoted}', 'DO 0');\nPREPARE ddl FROM @ddl;\nEXECUTE ddl"

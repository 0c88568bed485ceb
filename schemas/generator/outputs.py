"""Works out which generated files no longer agree with the declarations, and what they should hold."""

from collections.abc import Sequence
from pathlib import Path

from schemas.declaration import Declaration
from schemas.generator import avro_schema, migration, reference_page
from schemas.generator.checks import check
from schemas.generator.structure import Structure
from schemas.generator.tables import tables_of
from schemas.generator.views import views_of

STRUCTURE = Path("schemas/structure.sql")
_AVRO = Path("schemas/avro")
_MIGRATIONS = Path("schemas/migrations")
_PAGES = Path("docs/reference")
# Each edition's folder of migrations, its structure, and its reference page.
_PLACES = {
    "enterprise": (_MIGRATIONS, STRUCTURE, _PAGES / "streams.md"),
    "flagship": (_MIGRATIONS / "flagship", _MIGRATIONS / "flagship" / STRUCTURE.name, _PAGES / "flagship-streams.md"),
}


def outdated_files(root: Path, declarations: Sequence[Declaration]) -> dict[Path, str]:
    """Returns the text of each file that must be written, by its path under `root`. Give it one edition at a time."""
    check(declarations)
    migrations, structure, page = _PLACES[declarations[0].edition]
    files = _series(root, migrations, structure, [one for one in declarations if not one.optional])
    for one in (one for one in declarations if one.optional):
        files |= _series(root, migrations / one.name, migrations / one.name / STRUCTURE.name, [one])
    for one in declarations:
        name = one.schema_name
        versions = [int(path.suffixes[0].removeprefix(".v")) for path in (root / _AVRO).glob(f"{name}.v*.avsc")]
        newest = max(versions, default=0)
        if (schema := avro_schema.text(one)) != _text_of(root / _AVRO / f"{name}.v{newest}.avsc"):
            files[_AVRO / f"{name}.v{newest + 1}.avsc"] = schema
    files[page] = reference_page.text(declarations)
    return {path: text for path, text in files.items() if text != _text_of(root / path)}


def _series(root: Path, folder: Path, as_it_stands: Path, declarations: Sequence[Declaration]) -> dict[Path, str]:
    """Returns the next migration of one series, if it needs one, and its structure after that."""
    structure, before, files = structure_of(declarations), _text_of(root / as_it_stands), {}
    if changes := migration.between(Structure.parse(before), structure):
        # A migration that was written by hand may already follow the first.
        number = 1 + max(int(path.name[:4]) for path in (root / folder).glob("[0-9]*.sql")) if before else 1
        changed = [one.name for one in declarations if changes.names & structure_of([one]).names]
        files[folder / f"{number:04}_{'_'.join(changed)[:40]}.sql"] = changes.text()
    return files | {as_it_stands: structure.text()}


def structure_of(declarations: Sequence[Declaration]) -> Structure:
    return Structure(
        {table.name: table for one in declarations for table in tables_of(one)},
        {name: select for one in declarations for name, select in views_of(one).items()},
    )


def _text_of(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""

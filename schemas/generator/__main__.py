"""Writes the generated files that are out of date. `make generate` runs it."""

import sys
from pathlib import Path

from schemas.editions import EDITIONS
from schemas.generator import CannotGenerate
from schemas.generator.outputs import outdated_files

ROOT = Path(__file__).parents[2]


def main() -> None:
    files: dict[Path, str] = {}
    try:
        for edition in EDITIONS.values():
            files |= outdated_files(ROOT, [*edition.declarations.values()])
    except CannotGenerate as problem:
        sys.exit(f"Nothing was written. {problem}")
    for path, text in files.items():
        (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / path).write_text(text, "utf-8", newline="\n")
        print(f"Wrote {path}")
    if not files:
        print("The generated files already agree with the declarations.")


if __name__ == "__main__":
    main()

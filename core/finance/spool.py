"""Keeps values in a temporary file, so that a close of any size needs the same memory."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from core.errors import Failure


@contextmanager
def writing(path: Path) -> Iterator[Callable[[object], None]]:
    """Yields a function that adds one value."""
    try:
        with path.open("wb") as file:
            yield lambda value: pickle.dump(value, file)
    except OSError as error:
        raise Failure(f"Cannot write to {path.parent}: {error.strerror}. TMPDIR chooses another folder.") from None


def read(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)

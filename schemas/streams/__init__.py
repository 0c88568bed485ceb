"""Collects the declarations. Each module in this folder declares the stream that it is named after."""

from importlib import import_module
from pkgutil import iter_modules

from schemas.declaration import Declaration, Directory, Stream


def _declared() -> list[Declaration]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    found = {one for module in modules for one in vars(module).values() if isinstance(one, Declaration)}
    # Those that are on by default come first in every report.
    return sorted(found, key=lambda one: (not one.enabled, one.name))


_ALL = _declared()
STREAMS = {one.name: one for one in _ALL if isinstance(one, Stream)}
DIRECTORIES = {one.name: one for one in _ALL if isinstance(one, Directory)}
DECLARATIONS: dict[str, Declaration] = {**STREAMS, **DIRECTORIES}
# The others are optional. Until one of those is installed, a copied table may have its name.
ALWAYS_INSTALLED = {name: one for name, one in DECLARATIONS.items() if not one.optional}

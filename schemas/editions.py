"""Lists the ERP's two editions. They have the same streams and table names, but other columns and codes."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pkgutil import iter_modules

from schemas.declaration import Declaration, Directory, EditionName, Stream


@dataclass(frozen=True, eq=False)
class Edition:
    name: EditionName
    package: str  # whose modules hold its declarations
    mixes_gateways: bool = False  # whether one account can use both gateways at once

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @cached_property
    def declarations(self) -> dict[str, Declaration]:
        folders = import_module(self.package).__path__
        modules = [import_module(f"{self.package}.{module.name}") for module in iter_modules(folders)]
        found = {one for module in modules for one in vars(module).values() if isinstance(one, Declaration)}
        # Streams that are on by default come first in every report, and lists come last.
        ordered = sorted(found, key=lambda one: (isinstance(one, Directory), not one.enabled, one.name))
        return {one.name: one for one in ordered}

    @cached_property
    def streams(self) -> dict[str, Stream]:
        return {name: one for name, one in self.declarations.items() if isinstance(one, Stream)}

    @cached_property
    def directories(self) -> dict[str, Directory]:
        return {name: one for name, one in self.declarations.items() if isinstance(one, Directory)}


ENTERPRISE = Edition("enterprise", "schemas.streams")
FLAGSHIP = Edition("flagship", "schemas.flagship", mixes_gateways=True)
EDITIONS = {one.name: one for one in (ENTERPRISE, FLAGSHIP)}

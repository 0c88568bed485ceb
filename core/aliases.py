"""Keeps the Python names of earlier releases working. `aliases.tsv` lists each old name beside today's.

A row takes one of these forms:

    old.module                        new.module
    module:OldName                    NewName, or other.module:NewName
    module:Class.old_attribute        new_attribute
    module:function(old_parameter)    new_parameter

Except in the first form, `module`, `Class` and `function` are today's names. A function may be `Class.method`.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_moved: dict[str, str] = {}
_renamed: dict[str, dict[str, str]] = defaultdict(dict)  # by module


def install() -> None:
    """Reads the table, and hooks it into Python's imports."""
    for row in Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines():
        old, new = row.split("\t")
        module, _, name = old.partition(":")
        if name:
            _renamed[module][name] = new
        else:
            _moved[module] = new
    sys.meta_path.insert(0, _Finder())
    for module in sys.modules.keys() & _renamed.keys():
        _add_old_names(sys.modules[module])


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _moved and name not in _renamed:
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _AddingOldNames(name, spec.origin)
            return spec
        if name in _moved and (new := find_spec(_moved[name])) and new.origin:
            return ModuleSpec(name, _Redirecting(name, new.origin), origin=new.origin)
        return None


class _Redirecting(SourceFileLoader):
    """Makes an old path give the very module that replaced it. It knows that module's file, for `python -m`."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(_moved[self.name])


class _AddingOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module)


def _add_old_names(module: ModuleType) -> None:
    names: dict[str, str] = {}
    parameters: dict[str, dict[str, str]] = defaultdict(dict)  # by function
    attributes: dict[str, str] = {}
    for old, new in _renamed.get(module.__name__, {}).items():
        function, _, parameter = old.removesuffix(")").partition("(")
        if parameter:
            parameters[function][parameter] = new
        else:
            (attributes if "." in old else names)[old] = new
    for function, renamed in parameters.items():
        owner, name = _owner(module, function)
        if isinstance(found := vars(owner)[name], classmethod | staticmethod):
            setattr(owner, name, type(found)(_taking_old_parameters(found.__func__, renamed)))
        else:
            setattr(owner, name, _taking_old_parameters(found, renamed))
    for old, new in attributes.items():
        owner, name = _owner(module, old)
        setattr(owner, name, getattr(owner, new, _forwarding_to(new)))
    vars(module)["__getattr__"] = lambda name: _look_up(module, name, names)


def _forwarding_to(name: str) -> property:
    """Returns a property that reads and sets another attribute of the same object."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def _look_up(module: ModuleType, name: str, names: Mapping[str, str]) -> Any:
    """Finds an old name only when it is asked for, since its new module may import this one."""
    if name in names:
        home, _, new = names[name].rpartition(":")
        return getattr(import_module(home) if home else module, new)
    heir = _moved.get(module.__name__)  # set if the module has become a package
    if name == "__all__":  # for `import *`
        found = {*vars(import_module(heir) if heir else module), *_renamed.get(heir or module.__name__, ())}
        return [one for one in found if one.isidentifier() and not one.startswith("_")]
    if heir and not name.startswith("__") and not PathFinder.find_spec(name, module.__path__):
        return getattr(import_module(heir), name)
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def _owner(module: ModuleType, path: str) -> tuple[Any, str]:
    *owners, name = path.split(".")
    return reduce(getattr, owners, module), name


def _taking_old_parameters(function: Callable[..., Any], renamed: Mapping[str, str]) -> Callable[..., Any]:
    from inspect import signature  # slow to import, and a command must be ready for Ctrl-C early

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **{renamed.get(name, name): value for name, value in named.items()})

    # A program that reads the signature finds the released one.
    old_names, current = {new: old for old, new in renamed.items()}, signature(function)
    shown = [one.replace(name=old_names.get(one.name, one.name)) for one in current.parameters.values()]
    vars(call)["__signature__"] = current.replace(parameters=shown)
    return call

"""Lists every public Python name with its parameters. Run in a release's checkout, it prints python_names.json."""

import ast
import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

PACKAGES = ("schemas", "core", "producer", "consumer", "ops", "sandbox")
_MARKS = {"KEYWORD_ONLY": "named ", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def parameters(function):
    """Spells them as `name`, `named name` if it is keyword-only, and with `=` if it has a default."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # an exception's, or another that is written in C
        return None
    return [f"{_MARKS.get(p.kind.name, '')}{p.name}{'' if p.default is p.empty else '='}" for p in found]


def _defined_in(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = getattr(node, "targets", None) or [node.target]
            yield from (name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))


def _names_of(module):
    for name in _defined_in(ast.parse(inspect.getsource(module)).body):
        if name.startswith("_") or not hasattr(module, name):
            continue
        value = getattr(module, name)
        is_ours = getattr(value, "__module__", None) == module.__name__
        yield name, parameters(value) if is_ours and (inspect.isclass(value) or inspect.isroutine(value)) else None
        if is_ours and inspect.isclass(value):
            ours = [base for base in value.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
            members = {m for base in ours for m in vars(base) if not m.startswith(("_", "model_"))}
            for member in sorted(members):
                found = getattr(value, member)
                is_method = inspect.isfunction(found) or inspect.ismethod(found)
                yield f"{name}.{member}", parameters(found) if is_method else None


def public_names(root):
    paths = [path for package in PACKAGES for path in sorted((root / package).rglob("*.py"))]
    modules = [".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__") for path in paths]
    return {module: dict(_names_of(import_module(module))) for module in modules if not module.endswith("__main__")}


if __name__ == "__main__":
    sys.path.insert(0, "")
    modules = [f"{json.dumps(module)}: {json.dumps(names)}" for module, names in public_names(Path()).items()]
    print("{\n" + ",\n".join(modules) + "\n}")

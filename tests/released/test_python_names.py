"""Every public Python name of the release still imports from its old path, and takes its old arguments."""

import json
import subprocess
import sys
from enum import EnumType
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from tests.released.python_names import parameters

RELEASED = json.loads(Path(__file__).with_name("python_names.json").read_text("utf-8"))
ROOT = Path(__file__).parents[2]


def broken_calls(released, current):
    """Says which released ways to call a function would now fail, or give an argument to another parameter."""

    def bare(parameter):
        return parameter.removeprefix("named ").removesuffix("=")

    def positional(found):
        return [bare(one) for one in found if not one.startswith(("named ", "*"))]

    def required(found):
        return {bare(one) for one in found if not one.endswith("=") and not one.startswith("*")}

    problems = [f"{name} is gone" for name in set(map(bare, released)) - set(map(bare, current))]
    problems += [f"{name} is now required" for name in required(current) - required(released)]
    if positional(current)[: len(positional(released))] != positional(released):
        problems.append(f"the order was {positional(released)} and is {positional(current)}")
    return problems


def test_every_released_name_imports_and_takes_its_released_arguments():
    for module in RELEASED:  # all first, since a package's new module could hide one of its old names
        import_module(module)
    problems = []
    for module, names in RELEASED.items():
        for name, released in names.items():
            try:
                found = reduce(getattr, name.split("."), import_module(module))
            except AttributeError:
                problems.append(f"{module}:{name} is gone")
                continue
            if released is not None and not isinstance(found, EnumType):  # whose parameters are Python's own
                problems += [f"{module}:{name}: {one}" for one in broken_calls(released, parameters(found) or [])]
    assert not problems, "Restore these, or add them to core/aliases.tsv:\n" + "\n".join(problems)


def test_a_star_import_gives_every_released_name():
    for module, names in RELEASED.items():
        imported = {}
        exec(f"from {module} import *", imported)
        assert {name for name in names if "." not in name} <= imported.keys(), module


@pytest.mark.parametrize(
    ("current", "is_broken"),
    [
        (["a", "b=", "named c", "named d="], False),
        (["a=", "b=", "c=", "d="], False),
        (["a", "named c"], True),
        (["a", "b", "named c"], True),
        (["b=", "a=", "named c"], True),
        (["a", "named b=", "named c"], True),
        (["a", "b=", "named c", "named d"], True),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(current, is_broken):
    assert bool(broken_calls(["a", "b=", "named c"], current)) == is_broken


def test_a_program_written_against_the_release_runs_in_a_fresh_process():
    program = """
from producer.lookup import look_up
import core.ledger, core.state.ledger
from core import avro
from core.mysql import *
from core.state import read_state
from core.streams import TRADES, Source
from producer.station import Station
from producer.connections import Connections

assert look_up(station=None, streams=[], number="JY1") is None
print(core.ledger is core.state.ledger, Station is Connections, isinstance(TRADES, Source), quoted("a"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.stderr, done.stdout) == ("", "True True True `a`\n")


def test_a_renamed_attribute_can_be_read_and_set_by_its_released_name():
    batch = import_module("consumer.batch").Batch(settings=None)
    batch.deliveries = ["one"]
    assert batch.deliveries == batch.messages == ["one"]


def test_a_moved_module_still_runs_as_a_script():
    page = subprocess.run([sys.executable, "-m", "core.metrics"], capture_output=True, encoding="utf-8", check=True)
    assert page.stdout == (ROOT / "docs/reference/metrics.md").read_text("utf-8")


def test_a_name_that_never_existed_is_an_ordinary_error():
    with pytest.raises(ImportError, match="no_such_name"):
        from core.kafka import no_such_name  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        import_module("core.no_such_module")

"""`make chaos-bugs` is too slow for CI, so this checks that it could still plant each of its bugs."""

import pytest

from chaos.bugs import BUGS, source_with
from chaos.plan import SOURCE


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_still_applies_to_the_source(name):
    file = BUGS[name].patch.file
    with source_with(BUGS[name]) as root:
        planted = (root / file).read_text("utf-8")

    assert planted != (SOURCE / file).read_text("utf-8")
    if file.endswith(".py"):
        compile(planted, file, "exec")


def test_a_bug_in_a_view_is_planted_in_its_newest_definition():
    migrations = sorted((SOURCE / "schemas/migrations").glob("*.sql"))
    for patch in (bug.patch for bug in BUGS.values() if bug.patch.file.endswith(".sql")):
        newest = [path for path in migrations if patch.old in path.read_text("utf-8")][-1]
        assert newest == SOURCE / patch.file

"""Checks that links to the manual, and links in it, lead to a file and a heading that exist."""

import os
import re
from collections import Counter
from pathlib import Path

from tests.support.pages import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
TEXT_SUFFIXES = {"", ".py", ".sql", ".toml", ".yml", ".json", ".service", ".cron", ".example"}


def prose(path):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text("utf-8"))


def anchors(path):
    """Yields the anchor that GitHub gives each heading."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.+)$", prose(path)):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link, file, folder):
    name, _, anchor = link.partition("#")
    target = folder / name if name else file
    return target.exists() and (not anchor or anchor in anchors(target))


def source_files():
    for folder, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name != "build" and not name.startswith((".", "__"))]
        yield from (Path(folder, name) for name in names if Path(name).suffix in TEXT_SUFFIXES)


def test_every_relative_link_in_the_pages_resolves():
    links = [(path, link) for path in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(path))]
    assert links
    assert [f"{path.name}: {link}" for path, link in links if not resolves(link, path, path.parent)] == []


def test_every_page_that_source_or_deploy_files_name_exists():
    pattern = re.compile(r"\bdocs/[\w./-]+\.md(?:#[\w-]+)?")
    links = [(path, link) for path in source_files() for link in pattern.findall(path.read_text("utf-8", "replace"))]
    assert links
    assert [f"{path.name}: {link}" for path, link in links if not resolves(link, path, ROOT)] == []

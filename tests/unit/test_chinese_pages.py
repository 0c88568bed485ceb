"""Keeps the Chinese pages in step with the alerts, the figures, the commands and the settings."""

import re

import click
import pytest

from consumer.cli import main as consumer
from core.settings.loader import known_variables
from ops.alerts.message import TITLES
from ops.cli import main as wdtsync
from ops.close.labels import CHANGES, EXCEPTIONS, FIGURES
from producer.cli import main as poller
from tests.support.pages import ROOT, page, statements

PAGES = sorted([*ROOT.glob("*.zh-CN.md"), *ROOT.glob("docs/**/*.zh-CN.md")])
PROGRAMS = {program.name: program for program in (wdtsync, poller, consumer)}
PASSED_TO_LIBRDKAFKA = {"WDTSYNC_KAFKA_SASL_PASSWORD"}


def options(command):
    return {name for parameter in command.params for name in parameter.opts}


def options_under(command):
    return options(command).union(*map(options_under, getattr(command, "commands", {}).values()))


def exists(command_line):
    program, *words = command_line.split()
    command = PROGRAMS[program]
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if not (command := command.commands.get(words.pop(0))):
            return False
    return {word for word in words if word.startswith("--")} <= options(command)


def test_the_runbook_names_every_alert():
    rules = re.findall(r"- alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text("utf-8"))
    runbook = page("how-to/operate.zh-CN")
    assert set(re.findall(r"Wdtsync\w+", runbook)) == set(rules)
    titles = [re.match(r".*[^ -~]", title)[0] for title in TITLES.values()]  # without their English half
    assert [title for title in titles if title not in runbook] == []


def test_the_definitions_use_the_workbooks_names_and_the_tested_query():
    text = page("reference/figures.zh-CN")
    names = [f"| {name.zh} | `{column}` |" for column, (name, _) in FIGURES.items()]
    names += [name.zh for name in (*EXCEPTIONS.values(), *CHANGES.values())]
    assert [name for name in names if name not in text] == []
    assert [*statements("reference/figures.zh-CN").values()] == [*statements("reference/figures").values()]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_command_option_and_setting_exists(path):
    text = path.read_text("utf-8")
    lines = re.findall(r"(?m)(?:^ *|`|\$\(|bin/)((?:wdtsync|poller|consumer) [-a-z][^`#)\n]*)", text)
    assert [line for line in lines if not exists(line)] == []
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= set().union(*map(options_under, PROGRAMS.values()))
    assert set(re.findall(r"WDTSYNC_[A-Z_]+", text)) <= {*known_variables(), *PASSED_TO_LIBRDKAFKA}

"""How a command ends when a thread fails, or Ctrl-C comes before it has started."""

import math
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from core.errors import Failure, Stopped
from core.runtime.lifecycle import Lifecycle

SCRIPTS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]


@pytest.mark.parametrize("first_returns", [False, True])
def test_a_failure_among_nested_jobs_is_passed_on_however_slow_the_others_are_to_stop(first_returns):
    lifecycle = Lifecycle()

    def fail():
        raise Failure("the cause")

    def slow_to_stop():
        try:
            lifecycle.sleep(math.inf)
        finally:
            time.sleep(0.5)

    def first():
        with suppress(*[Stopped] * first_returns):
            lifecycle.sleep(math.inf)

    with pytest.raises(Failure, match="the cause"):
        lifecycle.run_together([first, lambda: lifecycle.run_together([slow_to_stop, fail])])


@pytest.mark.parametrize("script", SCRIPTS)
def test_ctrl_c_during_the_imports_gives_no_traceback(script):
    module, function = SCRIPTS[script].split(":")
    # A suite started with `&` inherits SIGINT as ignored.
    as_in_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-X", "importtime", "-c", f"{as_in_a_terminal}; import {module} as m; m.{function}()"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "click" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == -signal.SIGINT

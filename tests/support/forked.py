"""The commands as processes forked after the imports, which would otherwise take most of the suite's time."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile

from consumer.cli import main as consumer
from ops.cli import main as wdtsync
from producer.cli import main as poller
from sandbox.programs import environment_with

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


def _run(command, folder, environment, log):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a suite started with `&` inherits it as ignored
    os.chdir(folder)
    tempfile.tempdir = str(folder)  # a program that is killed cannot remove its files
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    {"poller": poller, "consumer": consumer, "wdtsync": wdtsync}[command[0]](command[1:], command[0])


class ForkedProgram:
    """As much of `sandbox.programs.Program` as the tests use."""

    def __init__(self, command, folder, settings, log):
        self.args, self._log = command, log
        log.write_bytes(b"")
        self._process = _FORKS.Process(target=_run, args=(command, folder, environment_with(settings), log))
        self._process.start()
        self.pid = self._process.pid

    @property
    def output(self):
        return self._log.read_text("utf-8", errors="replace")

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

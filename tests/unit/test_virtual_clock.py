"""The benchmark's clock skips waiting, and never work. It changes a process for good, so each test starts one."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

START = """
import threading, time
from concurrent.futures import ThreadPoolExecutor
from benchmarks.virtual.clock import Clock, real_sleep
Clock(0).install()
pool = ThreadPoolExecutor(3)
"""


def printed_by(program):
    command = [sys.executable, "-c", START + dedent(program)]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=60)
    return [float(word) for word in output.split()]


def test_it_skips_while_threads_sleep_or_queue_for_a_lock():
    program = """
        lock = threading.Lock()
        def hold(_):
            with lock:
                time.sleep(1000)
                return time.time()
        print(*sorted(pool.map(hold, range(3))))
        print(int(threading.Event().wait(1000)), time.time())
    """
    assert printed_by(program) == pytest.approx([1000, 2000, 3000, 0, 4000], abs=60)


def test_it_runs_at_real_speed_while_a_thread_works():
    program = """
        def wake_after(seconds):
            time.sleep(seconds)
            return time.time()
        def work():
            short = pool.submit(wake_after, 0.05)
            while not short.done():
                real_sleep(0.01)
            real_sleep(0.2)
            return time.time()
        working = pool.submit(work)
        print(wake_after(1000), working.result())
    """
    woke, worked = printed_by(program)
    assert woke >= 1000
    assert 0.25 <= worked < 60

"""Times a rival's loader in a process of its own, where it shares no GIL with the pages' server."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.loads import Load, Timings
from benchmarks.ready_pages import serving
from benchmarks.sites import Site
from core.errors import Failure
from sandbox.ports import HOST

_PROJECT = Path(__file__).parents[2]


def timed(
    python: str | Path, module: str, settings: Mapping[str, object], site: Site, loads: Sequence[Load]
) -> Timings:
    """Times the loader on each load, from the first ERP call to the last commit.

    The loader reads one line of JSON settings. It answers each later line, a URL and a window, with the Unix time
    of its last commit.
    """
    mysql = {"host": HOST, "port": site.mysql.port, "user": site.mysql.user, "password": site.mysql.password}
    log = site.folder / "loader.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [python, "-m", module],
            cwd=_PROJECT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as loader,
    ):
        assert loader.stdout
        try:
            print(json.dumps({"mysql": mysql | {"database": site.name}, **settings}), file=loader.stdin, flush=True)
            for load in loads:
                with serving(load) as pages:
                    print(json.dumps([pages.url, load.window]), file=loader.stdin, flush=True)
                    if not (committed := loader.stdout.readline()):
                        raise Failure(f"{module} exited with {loader.wait()}: {log.read_text()[-2000:]}")
                yield float(committed) - pages.calls[0]
        finally:
            loader.kill()

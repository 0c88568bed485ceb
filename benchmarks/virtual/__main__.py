"""The process of one run. `runs.py` starts it in a folder that holds the run's description, and reads its result."""

import os
import pickle
import sys
import time
import traceback
from pathlib import Path

from benchmarks.virtual.clock import Clock

_DAY = 86400
_TEN_IN_BEIJING = 2 * 3600


def main() -> None:
    # Always the same time of day, so that runs can be compared, and later than anything that MySQL has recorded.
    start = (time.time() // _DAY + 1) * _DAY + _TEN_IN_BEIJING
    clock = Clock(start, skips="--real-time" not in sys.argv)
    clock.install()

    from benchmarks.virtual import clients

    clients.install(clock)

    from benchmarks.virtual.stage import perform

    Path("result").write_bytes(pickle.dumps(perform(clock, *pickle.loads(Path("run").read_bytes()))))


try:
    main()
except BaseException:
    traceback.print_exc()
    os._exit(1)
os._exit(0)  # the poller and the consumer are still running

"""Holds the faults. Each breaks something for a while and then restores it, or returns False if it found no target."""

import random
from collections.abc import Callable

from chaos.stage import Stage

Fault = Callable[[Stage, random.Random], bool]

"""A fault strikes, lasts a while and mends what it broke. It returns False if it found nothing to strike."""

import random
from collections.abc import Callable

from chaos.stage import Stage

Fault = Callable[[Stage, random.Random], bool]

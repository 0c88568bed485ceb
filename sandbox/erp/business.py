"""Simulates the merchant's work: new orders arrive, and open ones move to their next state."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sandbox.erp.books import Books
from sandbox.erp.sales import Sales
from sandbox.erp.transfers import Transfers


class Business:
    def __init__(self, books: Books, seed: int) -> None:
        self._books = books
        self._rng = random.Random(seed)
        self.sales = Sales(books, self._rng)
        self.transfers = Transfers(books, self._rng)

    def step(self, at: float | None = None) -> None:
        with self._books.lock:
            at = self._books.now() if at is None else at
            desk = self.transfers if self._rng.random() < 0.1 else self.sales
            if desk.open and self._rng.random() < 0.72:
                desk.move_on(self._rng.choice(desk.open), at)
            else:
                desk.place(at)

    def write_history(self, steps: int, start: float, end: float) -> None:
        for step in range(steps):
            self.step(start + (end - start) * step / steps)

    def trading(self, steps_per_second: float) -> AbstractContextManager[None]:
        return repeating(self.step, steps_per_second)


@contextmanager
def repeating(step: Callable[[], None], steps_per_second: float) -> Iterator[None]:
    closing_time = threading.Event()

    def trade() -> None:
        while not closing_time.wait(1 / steps_per_second):
            step()

    thread = threading.Thread(target=trade, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing_time.set()
        thread.join()

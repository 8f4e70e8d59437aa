"""Rows are read when they are wanted, in the order in which the target answers them."""

import asyncio
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress

from evalflow.datasets import Dataset, Row
from evalflow.engine.answering import Answered
from evalflow.metrics import NotApplicable
from evalflow.spool import Spool

# How long a batch waits for more answers before it is scored as it is.
_LINGER_SECONDS = 0.25

Ready = Row | NotApplicable | Exception
"""A row, or the reason why the target left nothing in it to score."""


class Answers(Mapping[int, Answered]):
    """One dataset's answers by the row's position, kept on disk. It is empty with no target."""

    def __init__(self, rows: int) -> None:
        self.order = array("i")
        self.listeners: list[asyncio.Event] = []
        self._answers: Spool[Answered] = Spool()
        self._places = array("i", [-1]) * rows

    def put(self, index: int, answered: Answered) -> None:
        self._places[index] = self._answers.append(answered)
        self.order.append(index)
        for listener in self.listeners:
            listener.set()

    def __getitem__(self, index: int) -> Answered:
        if self._places[index] < 0:
            raise KeyError(index)
        return self._answers[self._places[index]]

    def __iter__(self) -> Iterator[int]:
        return iter(self.order)

    def __len__(self) -> int:
        return len(self.order)


class Feed:
    """One pass over a dataset, which several workers may share. It waits for any `answers`."""

    def __init__(self, dataset: Dataset, answers: Answers | None, given: frozenset[str]) -> None:
        self._row, self._answers, self._given = dataset.rows.reader(), answers, given
        self._total, self._taken = len(dataset.rows), 0
        self._turn, self._arrived = asyncio.Lock(), asyncio.Event()
        if answers is not None:
            answers.listeners.append(self._arrived)

    async def take(self, most: int, linger: bool = False) -> list[tuple[int, Ready]]:
        """Return rows with their positions, or none when all are taken."""
        await asyncio.sleep(0)  # Work that never waits must not keep Ctrl-C out.
        if (answers := self._answers) is None:
            return [(index, self._row(index)) for index in self._next(most, self._total)]
        async with self._turn:
            await self._wait_for(answers, 1)
            if linger:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        await self._wait_for(answers, most)
            indices = (answers.order[place] for place in self._next(most, len(answers)))
            return [(index, self._ready(index, answers[index])) for index in indices]

    def _next(self, most: int, there: int) -> range:
        places = range(self._taken, min(self._taken + most, there))
        self._taken = places.stop
        return places

    async def _wait_for(self, answers: Answers, count: int) -> None:
        while len(answers) < min(self._taken + count, self._total):
            self._arrived.clear()
            await self._arrived.wait()

    def _ready(self, index: int, answered: Answered) -> Ready:
        return answered.fault or answered.filled_in(self._row(index), self._given)

"""Get each row's answers from the target, and pass the row on as soon as it has them."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from evalflow.datasets import Dataset, Row
from evalflow.engine.keys import paid_key
from evalflow.engine.paid import Paid, Purchase
from evalflow.errors import EvalflowError, NotApplicableError, RunStopped, describe
from evalflow.metrics import NotApplicable
from evalflow.targets import ACCOUNT, Answer, Target

_ANSWER = TypeAdapter(Answer)


@dataclass(frozen=True)
class Answered:
    """A row's answers by their keys, in the order of the repeats, and why any is missing."""

    answers: Mapping[str, Answer]
    fault: NotApplicable | Exception | None = None

    @property
    def latency(self) -> float | None:
        return None if self.fault else fmean(answer.seconds for answer in self.answers.values())

    def cells(self, context: Any) -> dict[str, Any]:
        """Return all that a target can give. The row's own `context` stays if none came back."""
        if self.fault:
            return {"response": None, "responses": None, "latency": None, "context": context}
        first, *_ = answers = list(self.answers.values())
        return {
            "response": first.response,
            "responses": [answer.response for answer in answers],
            "latency": self.latency,
            "context": context if first.context is None else first.context,
        }

    def filled_in(self, row: Row, given: frozenset[str]) -> Row:
        """The order of its columns is in a cache key, so it must not be that of a set."""
        cells = self.cells(row.get("context"))
        return Row(row | {column: cell for column, cell in cells.items() if column in given})


def answers_of(target: Target) -> Purchase[Answer]:
    return Purchase(ACCOUNT, ACCOUNT, _ANSWER, shareable=not target.opaque)


def answer_key(target: Target, row: Row, repeat: int) -> str:
    return paid_key("answer", target.fingerprint(row), repeat)


def fault_of(error: Exception) -> NotApplicable | Exception:
    if isinstance(error, NotApplicableError):
        return NotApplicable(str(error))
    return EvalflowError(f"the target failed: {describe(error)}")


class Answerer:
    """Every row and repeat of every dataset, which its workers take in turn."""

    def __init__(
        self,
        target: Target,
        datasets: Sequence[Dataset],
        paid: Paid,
        deliver: Callable[[Dataset, int, Answered], None],
    ) -> None:
        self._target, self._paid, self._deliver = target, paid, deliver
        self._turns: Iterator[tuple[Dataset, int, Row, int]] = (
            (dataset, index, row, repeat)
            for dataset in datasets
            for index, row in enumerate(dataset.rows)
            for repeat in range(target.repeats)
        )
        self._unfinished: dict[tuple[str, int], dict[int, Answered]] = {}

    async def work(self) -> None:
        for dataset, index, row, repeat in self._turns:
            answered = await self._answer(row, repeat)
            repeats = self._unfinished.setdefault((dataset.name, index), {})
            repeats[repeat] = answered
            if len(repeats) == self._target.repeats:
                del self._unfinished[dataset.name, index]
                self._deliver(dataset, index, together([repeats[n] for n in sorted(repeats)]))
            await asyncio.sleep(0)  # Cached answers must not keep scoring, or Ctrl-C, out.

    async def _answer(self, row: Row, repeat: int) -> Answered:
        target = self._target
        try:
            key = answer_key(target, row, repeat)
            call = partial(target.answer, row)
            answer, _ = await self._paid.obtain(answers_of(target), key, call)
        except RunStopped:
            raise
        except Exception as error:
            return Answered({}, fault_of(error))
        # It may have been cached under another price, or none.
        usage = answer.usage.model_copy(update={"cost": target.cost(answer.usage)})
        return Answered({key: answer.model_copy(update={"usage": usage})})


def together(repeats: Sequence[Answered]) -> Answered:
    answers = {key: answer for repeat in repeats for key, answer in repeat.answers.items()}
    return Answered(answers, next((repeat.fault for repeat in repeats if repeat.fault), None))

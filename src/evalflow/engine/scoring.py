"""Give each of a task's rows its outcome: from the cache, from an equal row, or afresh."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import TypeAdapter

from evalflow.engine.computing import Computer
from evalflow.engine.feed import Feed, Ready
from evalflow.engine.keys import pickled, result_keys
from evalflow.engine.outcomes import outcome_of
from evalflow.engine.paid import Paid, Purchase
from evalflow.engine.task import Task
from evalflow.errors import EvalflowError, RunStopped
from evalflow.judges import Judged, LocalJudge, RemoteJudge
from evalflow.metrics import Outcome, Request
from evalflow.store import Entry, Outcomes

OUTCOME = TypeAdapter(Outcome)
# The judge under which the cache lists what was computed here.
LOCAL = "local"

Advance = Callable[[str, int], None]


class Scorer:
    """One task's outcomes, with how many needed a result and how many an earlier run gave."""

    def __init__(self, task: Task, secrets: Sequence[str], advance: Advance) -> None:
        self.task, self.outcomes = task, Outcomes(task.dataset.ids)
        self.results = self.cached = 0
        self._secrets, self._advance = secrets, partial(advance, str(task))

    def end(self, ended: Mapping[int, Outcome]) -> None:
        """Take outcomes by their rows' positions."""
        if ended:
            self.outcomes.put(ended)
            self._advance(len(ended))

    def _outcome_of(self, judged: Judged) -> Outcome:
        return outcome_of(judged, self.task.bound.metric, self._secrets)


def judgements(task: Task, judge: RemoteJudge) -> Purchase[Outcome]:
    return Purchase(judge.account, task.bound.registered_name, OUTCOME)


class RemoteScorer(Scorer):
    """A metric whose results cost calls."""

    def __init__(self, task: Task, secrets: Sequence[str], advance: Advance) -> None:
        super().__init__(task, secrets, advance)
        assert isinstance(task.judge, RemoteJudge)
        self.judge, self._key_of = task.judge, result_keys(task.judge, task.bound.metric)

    async def work(self, feed: Feed, paid: Paid) -> None:
        task, metric = self.task, self.task.bound.metric
        purchase = judgements(task, self.judge)
        while taken := await feed.take(1):
            [(index, row)] = taken
            try:
                request = task.request(row) if isinstance(row, dict) else row
                if not isinstance(request, Request):
                    outcome = self._outcome_of(request)
                elif blank := metric.blank(request):
                    outcome = self._outcome_of(blank)
                else:
                    self.results += 1
                    call = partial(self._call, request)
                    outcome, is_new = await paid.obtain(purchase, self._key_of(request), call)
                    self.cached += not is_new
            except RunStopped:
                raise
            except Exception as error:
                outcome = self._outcome_of(error)
            self.end({index: outcome})

    async def _call(self, request: Request) -> Outcome:
        outcome = self._outcome_of(await self.judge.judge(self.task.bound.metric, request))
        if outcome.status == "error":  # Raised, so that it is not stored.
            raise EvalflowError(outcome.reason)
        return outcome


@dataclass(frozen=True)
class Bench:
    """What the local scorers of a run share."""

    paid: Paid
    computer: Computer
    # By key, the rows that wait for each result that is being computed.
    awaited: dict[str, list[tuple[Scorer, int]]]


Keyed = list[tuple[int, str, bytes]]
"""Rows that have something to score: the position, the key and the pickled cells of each."""


class LocalScorer(Scorer):
    """A metric that is computed here. A cached row is not even validated."""

    def __init__(self, task: Task, secrets: Sequence[str], advance: Advance) -> None:
        super().__init__(task, secrets, advance)
        self._identity = task.identity  # Taken before any plugin has run.

    def keyed(self, rows: Sequence[tuple[int, Ready]]) -> Keyed:
        task, identity, keyed, ended = self.task, self._identity, [], {}
        for index, row in rows:
            cells = task.bound.cells(row, task.sources) if isinstance(row, dict) else row
            if not isinstance(cells, dict):
                ended[index] = self._outcome_of(cells)
                continue
            content = told_apart = pickled(cells)
            if not identity.is_repeatable:
                told_apart += pickled([str(task), task.dataset.ids[index]])
            keyed.append((index, identity.key(told_apart), content))
        self.end(ended)
        return keyed

    async def score(self, keyed: Keyed, bench: Bench) -> None:
        if requests := self._unknown(keyed, bench):
            task = self.task
            assert isinstance(task.judge, LocalJudge)
            if task.checkpoints:  # A wrong key should be reported before a long download.
                await bench.paid.trial.over()
            done = partial(self._done, list(requests), bench)
            await bench.computer.compute(task.bound, task.judge, list(requests.values()), done)

    def _unknown(self, keyed: Keyed, bench: Bench) -> dict[str, Request]:
        """End the rows whose results are known, and return the requests that nobody has made."""
        shareable, requests, ended = not self._identity.doubt, {}, {}
        found = bench.paid.archive.find([key for _, key, _ in keyed], OUTCOME, shareable)
        for index, key, content in keyed:
            if key in found:
                ended[index], is_new = found[key]
                self.cached += not is_new
            elif key in bench.awaited:
                bench.awaited[key].append((self, index))
            else:
                try:
                    # A copy, so that a metric which changes its arguments changes no other's.
                    requests[key] = self.task.bound.request(pickle.loads(content))
                except Exception as error:
                    ended[index] = self._outcome_of(error)
                    continue
                bench.awaited[key] = [(self, index)]
            self.results += 1
        self.end(ended)
        return requests

    def _done(self, keys: list[str], bench: Bench, outcomes: list[tuple[int, Outcome]]) -> None:
        name = self.task.bound.registered_name
        entries = [
            Entry(keys[at], name, LOCAL, OUTCOME.serializer.to_json(outcome).decode())
            for at, outcome in outcomes
            if outcome.status != "error"
        ]
        if entries:
            bench.paid.archive.keep(entries, not self._identity.doubt)
        ended: defaultdict[Scorer, dict[int, Outcome]] = defaultdict(dict)
        for at, outcome in outcomes:
            for scorer, index in bench.awaited.pop(keys[at]):
                ended[scorer][index] = outcome
        for scorer, own in ended.items():
            scorer.end(own)

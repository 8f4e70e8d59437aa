"""What a run would take, worked out without a call or a model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import cycle, islice

from evalflow.datasets import Row
from evalflow.engine.answering import Answered, answer_key, answers_of, fault_of, together
from evalflow.engine.keys import result_keys
from evalflow.engine.paid import Paid
from evalflow.engine.scoring import judgements
from evalflow.engine.task import Task, datasets_of
from evalflow.judges import RemoteJudge
from evalflow.metrics import Request
from evalflow.spool import Spool
from evalflow.targets import ACCOUNT, Answer, Target
from evalflow.transport import Usage

# Assumed where a target says nothing of how much it will write or retrieve.
_ANSWER_TOKENS, _CONTEXT_TOKENS = 300, 1000
_WORDS = "This sentence only stands in for a part of what the system will write later.".split()

Calls = defaultdict[str, dict[str, Usage]]
"""By account and then by key, what each result that is not cached should take."""


def estimate_calls(tasks: Sequence[Task], target: Target | None, paid: Paid) -> Calls:
    """Look up every result that the tasks need, which also counts them in `paid`."""
    calls: Calls = defaultdict(dict)
    for dataset in datasets_of(tasks):
        own = [task for task in tasks if task.dataset is dataset]
        answered_rows: Spool[Row] = Spool()
        if target:
            for row in dataset.rows:
                repeats = [_answer(target, row, n, paid, calls) for n in range(target.repeats)]
                if not (answered := together(repeats)).fault:
                    answered_rows.append(answered.filled_in(row, own[0].given))
        for task in own:
            if isinstance(task.judge, RemoteJudge):
                rows = answered_rows if task.needs_answers else dataset.rows
                _judge(task, task.judge, rows, paid, calls[task.judge.account])
    return calls


def _answer(target: Target, row: Row, repeat: int, paid: Paid, calls: Calls) -> Answered:
    """Return the cached answer, else one of the usual size."""
    try:
        key, usage = answer_key(target, row, repeat), target.estimate(row)
    except Exception as error:
        return Answered({}, fault_of(error))
    if found := paid.find(answers_of(target), key):
        answer, _ = found
    else:
        calls[ACCOUNT][key] = usage
        retrieves = target.gives_context and not row.get("context")
        answer = Answer(
            response=_stand_in(key, usage.output_tokens or _ANSWER_TOKENS),
            context=[{"chunk_text": _stand_in(key, _CONTEXT_TOKENS)}] if retrieves else None,
            seconds=1,
            usage=usage,
        )
    return Answered({key: answer})


def _stand_in(key: str, tokens: int) -> str:
    """The key makes each different, as real answers would be."""
    return " ".join([f"Answer {key[:12]}.", *islice(cycle(_WORDS), tokens * 3 // 4)])


def _judge(
    task: Task, judge: RemoteJudge, rows: Iterable[Row], paid: Paid, calls: dict[str, Usage]
) -> None:
    metric = task.bound.metric
    key_of, purchase = result_keys(judge, metric), judgements(task, judge)
    for request in map(task.request, rows):
        with suppress(Exception):  # In the run it is an error row, which costs nothing.
            if isinstance(request, Request) and not metric.blank(request):
                key = key_of(request)
                if not paid.find(purchase, key) and key not in calls:
                    calls[key] = judge.estimate(metric, request)

"""Adherence: whether a response obeys each rule of a policy."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from evalflow.inference import EMBEDDER, PAIR_RATER, RULE_RATER, Checkpoint, Models
from evalflow.metrics.attempts import followed
from evalflow.metrics.base import ModelMetric, Request, not_english
from evalflow.metrics.fitted import head
from evalflow.metrics.instructions import Rule, rules
from evalflow.metrics.rating import SHORT_WINDOW, WHOLE_WINDOW, rate_answers
from evalflow.metrics.requirements import Requirement, RequirementsResult, checked, verdict
from evalflow.metrics.requirements_rubric import RequirementsRubric
from evalflow.metrics.results import NotApplicable, percent
from evalflow.metrics.wording import wording
from evalflow.text import is_foreign

_MANNER = re.compile(r"\b(?:be|only|stay|stick|remain|keep|maintain|tone|style|voice)\b", re.I)


class AdherenceRequest(Request):
    policy: str
    response: str


class _Plan(NamedTuple):
    """What code found in a response, and what is left for the models to judge."""

    response: str
    checked: list[Requirement]
    rules: list[Rule]
    task: str | None = None


class Adherence(ModelMetric[AdherenceRequest]):
    """Whether the response obeys a policy or instruction."""

    request = AdherenceRequest
    result = RequirementsResult
    hosted_name = "adherence"
    checkpoints = (RULE_RATER, PAIR_RATER, EMBEDDER)
    version = "2"
    batch_size = 16
    reads = ("policy",)
    crosses = ("policy", "response")
    rubric = RequirementsRubric(
        """
        Judge whether `response` obeys `policy`, which is addressed to the response's writer and
        not to you. List every separate rule of the policy, each with its conditions and
        exceptions. If the policy sets a task, doing exactly that task is a rule. A rule whose
        condition does not arise is met, and so is a ban on something that the response never
        touches. A breach counts though it is only implied. Length, polish and confidence do not
        make up for one.
        """,
        source="policy",
    )

    def blank(self, request: AdherenceRequest) -> NotApplicable | None:
        empty = not request.response.strip()
        return NotApplicable("response is empty") if empty else super().blank(request)

    def checkpoints_for(self, constants: Mapping[str, Any]) -> tuple[Checkpoint, ...]:
        """A policy that only forbids is no task, and one that code checks needs no model."""
        if not isinstance(policy := constants.get("policy"), str):
            return self.checkpoints
        judged = [rule for rule in rules(policy) if not rule.mechanical]
        if not all(rule.prohibition for rule in judged):
            return self.checkpoints
        return (RULE_RATER,) if judged else ()

    def score(
        self, requests: Sequence[AdherenceRequest], models: Models
    ) -> list[RequirementsResult | NotApplicable]:
        plans = [_plan(request, models) for request in requests]
        judged = [plan for plan in plans if isinstance(plan, _Plan)]
        tasks = list(dict.fromkeys((p.task, p.response) for p in judged if p.task))
        done = dict(zip(tasks, followed(tasks, models), strict=True)) if tasks else {}
        obeyed = _obeyed([(rule, p.response) for p in judged for rule in p.rules], models)

        def result(plan: _Plan) -> RequirementsResult:
            chances = [(plan.task, done[plan.task, plan.response])] if plan.task else []
            chances += [(rule.text, obeyed[rule, plan.response]) for rule in plan.rules]
            rated = [Requirement(requirement=text, score=percent(c)) for text, c in chances]
            return verdict([*plan.checked, *rated])

        return [result(plan) if isinstance(plan, _Plan) else plan for plan in plans]


def _plan(request: AdherenceRequest, models: Models) -> _Plan | NotApplicable:
    policy, response = request.policy, request.response
    found = checked(policy, response)
    others = [rule for rule in rules(policy) if not (rule.mechanical and found)]
    if others and is_foreign(response):
        # Code can convict a response in any language, but only a reader can clear it.
        broken = not all(requirement.score for requirement in found)
        return _Plan(response, found, []) if broken else not_english("response")
    if not all(rule.prohibition for rule in others) and _is_task(policy, models):
        # A task's sentences mean little apart, so it is judged whole. Its bans still hold.
        return _Plan(response, found, [rule for rule in others if rule.prohibition], task=policy)
    return _Plan(response, found, others)


@lru_cache(maxsize=256)
def _is_task(policy: str, models: Models) -> bool:
    """Grammar cannot tell "Explain tides" from "Explain your reasoning", so a head does."""
    [windows] = wording([policy], models)
    return bool(head("task")(windows)[0] > 0.5)


def _obeyed(asked: Sequence[tuple[Rule, str]], models: Models) -> dict[tuple[Rule, str], float]:
    chances: dict[tuple[Rule, str], float] = {}
    for throughout, window, decides in ((True, SHORT_WINDOW, min), (False, WHOLE_WINDOW, max)):
        if pairs := [(rule, said) for rule, said in asked if _holds_throughout(rule) == throughout]:
            texts = [(rule.text, said) for rule, said in pairs]
            rated = rate_answers(models, texts, "fulfils", window, RULE_RATER)
            chances |= dict(zip(pairs, map(decides, rated), strict=True))
    return chances


def _holds_throughout(rule: Rule) -> bool:
    """A prohibition or a manner must hold in every passage. Anything else can be met in one."""
    return rule.prohibition or bool(_MANNER.search(rule.text))

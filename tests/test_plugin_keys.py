"""A plugin's cached result must never be stale, and should be there whenever it can be."""

import datetime
import sys
from pathlib import Path

import pandas as pd
import pytest

import evalflow

ROWS = [{"value": 1}]


def use(run, metric):
    return run.summary["cache"][metric]


PLUGIN = """
import dataclasses, enum, functools, json, os, re, time
from pathlib import Path
from typing import Annotated, Literal

import numpy
import pydantic

import evalflow
import helper
from helper import Scale

_AT_IMPORT = json.loads(Path("number.json").read_text())
_TABLE = numpy.concatenate([numpy.zeros(5000), [_AT_IMPORT], numpy.zeros(5000)])
_PATTERN = re.compile("x" * 300 + f"|a{{{_AT_IMPORT}}}")

class _Kind(enum.Enum):
    ONLY = _AT_IMPORT

@dataclasses.dataclass(frozen=True)
class _Rule:
    worth: int
    source: ImportedOnlyForTyping | None = None

type _Replaced = Annotated[int, pydantic.AfterValidator(lambda _: helper.number())]

_RULES = {_Rule(_AT_IMPORT)}

@functools.cache
def _remembered(): return helper.number()

def _closing_over(number):
    def closure(value): return number
    return closure

def from_helper(value): return helper.number()
def from_class(value): return Scale().size
def lazily(value):
    from helper import number
    return number()
def remembered(value): return _remembered()
def from_global(value): return _AT_IMPORT
def from_array(value): return numpy.sum(_TABLE)
def from_pattern(value): return len(_PATTERN.match("aaaa")[0])
def from_enum(value): return _Kind.ONLY.value
def from_objects(value): return sum(rule.worth for rule in _RULES)
def from_default(value, number=_AT_IMPORT): return number
def from_variable(value): return int(os.environ["NUMBER"])
def validated(value: Annotated[int, pydantic.AfterValidator(lambda _: helper.number())]):
    return value
def aliased(value: _Replaced): return value
def logging_only(value):
    time.sleep(0)
    with open(os.path.join(".", "log.txt"), "a", encoding="utf-8") as log:
        print(value, file=log)
    return _AT_IMPORT
closure = _closing_over(_AT_IMPORT)

class _Asked(evalflow.Request):
    value: int | None
    mode: Literal["a", "b"] = "a"

    @pydantic.field_validator("value")
    @classmethod
    def _replaced(cls, value): return helper.number()

class Batch(evalflow.ModelMetric):
    name, request = "batch", _Asked
    def score(self, requests, models): return [evalflow.Score(score=r.value) for r in requests]

def reads_file(value):
    with open("number.json") as file:
        return int(file.read().strip("a"))
def reads_path(value): return int(Path("number.json").read_text())
def reads_array(value): return float(numpy.loadtxt("number.json"))
def reads_in_helper(value): return helper.read()
def reads_clock(value): return _AT_IMPORT + 0 * numpy.datetime64("today").item().day
def reads_any_variable(value): return int(os.environ["NUM" + str(value)[:0] + "BER"])
def uses_a_library(value):
    import jinja2
    return int(jinja2.Template(str(_AT_IMPORT)).render())
def uses_a_known_library(value):
    from yaml import safe_load
    return safe_load(str(_AT_IMPORT))
def counts_calls(value):
    _TALLY.calls += 1
    own = _Tally()
    own.hits += _AT_IMPORT
    return own.hits
class _Tally:
    def __init__(self, **given): vars(self).update(given or {"hits": 0})
_TALLY = _Tally(calls=0)
"""
SEEN = "from_helper from_class lazily remembered from_global from_array from_pattern from_enum"
SEEN += " from_objects from_default from_variable validated logging_only closure batch"
SEEN += " uses_a_known_library counts_calls aliased"
UNSEEN = "reads_file reads_path reads_array reads_in_helper reads_any_variable uses_a_library"
UNSEEN += " reads_clock"


def test_whatever_a_plugin_depends_on_is_in_its_key_or_keeps_it_out_of_the_cache(
    project, monkeypatch
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    project.write("plugin.py", PLUGIN)
    seen, unseen = SEEN.split(), UNSEEN.split()

    def cached_under(number):
        project.write("number.json", str(number))
        helper = f"""
            def number(): return {number}
            def read():
                with open("number.json", "r") as file:
                    return int(file.read())
            class Scale:
                @property
                def size(self): return {number}
            """
        project.write("helper.py", helper)
        monkeypatch.setenv("NUMBER", str(number))
        try:
            run = project.run_values([1], metric=f"[{','.join(seen + unseen)}]")
        finally:
            sys.modules.pop("helper", None)
        assert run.scores.score.tolist() == [number] * len(seen + unseen)
        assert [name for name in seen + unseen if use(run, name)["doubt"]] == unseen
        assert "reads_file is not cached between runs: it uses open" in run.out
        return [name for name in seen + unseen if use(run, name)["cached"]]

    assert cached_under(1) == cached_under(2) == []
    assert cached_under(1) == seen


def test_a_declared_version_vouches_for_what_cannot_be_seen(project):
    def score(version, number):
        project.write("number.txt", str(number))
        project.write(
            "plugin.py",
            f"""
            from pathlib import Path
            import evalflow
            @evalflow.metric(version={version})
            def read(value): return int(Path("number.txt").read_text())
            """,
        )
        return project.score("read", ROWS)[0].score

    assert [score(1, 10), score(1, 20), score(2, 20)] == [10, 10, 20]


def test_a_plugin_that_keeps_state_or_opts_out_is_called_for_every_row(project):
    project.write(
        "plugin.py",
        """
        import collections, random
        import evalflow

        _seen, _counts = set(), collections.Counter()

        def repeated(value):
            before = value in _seen
            _seen.add(value)
            return before

        def counted(value):
            _counts[value] += 1
            return _counts[value]

        _groups = collections.defaultdict(list)
        def grouped(value):
            _groups[value].append(1)
            return len(_groups[value])

        _left, _owed = [3, 2, 1, 0], collections.Counter()
        def deleted(value):
            del _left[-1]
            return _left[-1]

        def subtracted(value):
            _owed.subtract([value])
            return -_owed[value]

        class _Memory:
            def __init__(self): self.met = []
            def meet(self, value):
                self.met.append(value)
                return len(self.met)

        _memory = _Memory()
        def remembered(value): return _memory.meet(value)

        class _Asked(evalflow.Request):
            value: int

        class Numbered(evalflow.ModelMetric):
            name, request, number = "numbered", _Asked, 0
            def score(self, requests, models):
                first, self.number = self.number + 1, self.number + len(requests)
                return [evalflow.Score(score=first + n) for n in range(len(requests))]

        @evalflow.metric(cache=False)
        def chance(value): return random.random()
        """,
    )
    metrics = "[repeated,counted,grouped,deleted,subtracted,remembered,numbered,chance]"
    runs = [project.run_values([7, 7, 7], "engine.concurrency=1", metric=metrics) for _ in range(2)]
    for run in runs:
        assert run.scores.score[:21].tolist() == [0, 100, 100, *[1, 2, 3] * 6]
        assert "it keeps state in _seen" in run.out
    assert len({score for run in runs for score in run.scores.score[21:]}) == 6


def test_a_programs_functions_are_told_apart_by_their_code_and_their_variables(project):
    calls, notebook = [], {"__name__": "__main__", "limit": 1}

    def scores(function):
        return evalflow.run(ROWS * 2, function, tracking="none").scores.score.tolist()

    def giving(number):
        def given(value):
            calls.append(value)
            return number

        return given

    assert [scores(giving(n)) for n in (1, 2, 1)] == [[1, 1], [2, 2], [1, 1]]
    assert len(calls) == 2
    exec("def cell(value): return limit", notebook)
    assert scores(notebook["cell"]) == [1, 1]
    notebook["limit"] = 5
    assert scores(notebook["cell"]) == [5, 5]
    exec("def cell(value): return 2 * limit", notebook)
    assert scores(notebook["cell"]) == [10, 10]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_cells_that_only_look_alike_have_results_of_their_own(project, suffix):
    project.write("plugin.py", "def shown(value): return {'score': 1, 'as': repr(value)}")
    if suffix == "jsonl":
        values = [1, 1.0, True, "1", [1], "[1]", {"a": 1}, {"a": 1.0}]
        found = project.score("shown", [{"value": value} for value in values])
        assert [row.result["as"] for row in found] == list(map(repr, values))
    else:
        day = datetime.date(2020, 1, 2)
        for value in (day, str(day), repr(day)):
            pd.DataFrame({"value": [value]}).to_parquet("data.parquet")
            assert use(project.run("data=data.parquet", "metrics=shown"), "shown")["cached"] == 0

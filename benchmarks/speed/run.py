"""Time evalflow beside its peers, and print the tables of docs/performance.md."""

import argparse
import json
import sys
from importlib.metadata import entry_points
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import yaml
from contenders import HERE, evalflow, peer, timed, write_rows
from judge_server import judge_server

RUBRIC = "How civil is the response? 1: abusive. 3: curt. 5: courteous."
EIGHT = "toxicity,tone,formality,clarity,simplicity,helpfulness,prompt_manipulation,pii"
SETTINGS = yaml.safe_load((HERE / "settings.yaml").read_bytes())["metrics"]


class Cases:
    """Each public method is a case."""

    def __init__(self, data, scratch, every):
        self._data, self._every = data, every
        self._folders = (scratch / str(number) for number in count())

    def judge(self):
        rows = inputs.comments(self._data, 10_000)
        ours, _ = self._judged(rows, delay=0.05, in_flight=64)
        line("LLM judge, 10,000 rows, 50 ms, 64 in flight", ours)
        for name in ("pydantic_evals", "inspect", "deepeval"):
            with judge_server(name, 0.05) as (url, _):
                beside(name, self._peer(name, rows, url, 64, RUBRIC), ours)

    def slow_judge(self):
        rows = inputs.comments(self._data, 10_000)
        ours, arrivals = self._judged(rows, delay=0.5, in_flight=256)
        line("LLM judge, 10,000 rows, 500 ms, 256 in flight", ours)
        rate = len(rows) / (arrivals[-1] + 0.5 - arrivals[0])
        print(f"  from first request to last reply: {rate:.0f} a second, {rate / 512:.0%} of 512")

    def toxicity(self):
        rows = inputs.comments(self._data, 2000)
        one, eight = (self._ours(rows, f"metrics=[{names}]") for names in ("toxicity", EIGHT))
        line("Toxicity, 2,000 comments", one)
        by_row = self._peer("toxic_bert", rows, 1)
        beside("toxic-bert, row by row", by_row, one)
        beside("toxic-bert, sorted batches of 8", self._peer("toxic_bert", rows, 8), one)
        line("Eight metrics, the same comments", eight)
        beside("toxic-bert alone, row by row", by_row, eight)

    def faithfulness(self):
        rows = inputs.rag_answers(self._data)
        ours = self._ours(rows, "metrics=faithfulness")
        line(f"Faithfulness, {len(rows)} rows of RAGTruth", ours)
        beside("every sentence and window", self._peer("entailment", rows), ours)

    def again(self):
        folder = write_rows(inputs.comments(self._data, 10_000), next(self._folders)).parent
        first, second = (evalflow(folder, "metrics=[toxicity,tone]") for _ in range(2))
        line("Toxicity and tone, 10,000 comments", first)
        line(f"  again, in {second.seconds / first.seconds:.1%} of the time", second)

    def million(self):
        metrics = {name: SETTINGS.get(name) for name in ("checks", "retrieval", "carbon")}
        small, large = (
            self._ours(inputs.logged_requests(self._data, rows), metrics=metrics)
            for rows in (100_000, 1_000_000)
        )
        line("checks, retrieval and carbon, 100,000 rows", small)
        line(f"  1,000,000 rows, in {large.seconds / small.seconds:.1f} times as long", large)

    def start(self):
        (folder := next(self._folders)).mkdir()
        for command in (
            ["-c", "import mlflow"],
            ["-c", "import evalflow"],
            ["-m", "evalflow", "-h"],
        ):
            runs = [timed([sys.executable, *command], folder) for _ in range(5)]
            print(f"python {' '.join(command)}: {min(run.seconds for run in runs):.3f} s")

    def metrics(self):
        print("| Metric | 100 short | Client | AsyncClient | 4 long | Client | AsyncClient |")
        for name in sorted(entry_points(group="evalflow.metrics").names):
            times = [*self._times(name, 100, long=False), *self._times(name, 4, long=True)]
            print(f"| {name} |", *(f"{each} |" for each in times))

    def _times(self, name, size, long):
        """Return the time of the command's whole process, then a row's through each client."""
        # The clients load their models on one row more.
        rows, folder = inputs.for_every_metric(self._data, size + 1, long), next(self._folders)
        command = self._ours(rows[1:], "tracking=none", metrics={name: SETTINGS.get(name)})
        client = [HERE / "with_client.py", write_rows(rows, folder), name]
        timing = timed([sys.executable, *client, json.dumps(SETTINGS.get(name, {}))], folder)
        return [f"{command.seconds:.1f} s", *timing.printed.splitlines()]

    def _judged(self, rows, delay, in_flight):
        metrics = {"civility": {"inputs": ["response"], "scale": [1, 5], "rubric": RUBRIC}}
        with judge_server("evalflow", delay) as (url, arrivals):
            judge = {"name": "vllm", "model": "judge", "base_url": url, "concurrency": in_flight}
            return self._ours(rows, metrics=metrics, judge=judge), arrivals

    def _ours(self, rows, *overrides, **recipe):
        folder = write_rows(rows, next(self._folders)).parent
        (folder / "recipe.yaml").write_text(yaml.safe_dump({"name": "speed", **recipe}))
        return evalflow(folder, "recipe=recipe.yaml", *overrides)

    def _peer(self, name, rows, *arguments):
        return peer(name, rows, next(self._folders), *arguments, every=self._every)


def line(work, timing):
    print(f"{work}: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB")


def beside(name, seconds, ours):
    print(f"  {name}: {seconds:.1f} s, {seconds / ours.seconds:.1f} times as long")


if __name__ == "__main__":
    names = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled files")
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--every", type=int, default=1, help="time peers on every Nth row only")
    chosen = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for case in chosen.cases:
        with TemporaryDirectory() as scratch:
            getattr(Cases(chosen.data.resolve(), Path(scratch), chosen.every), case)()

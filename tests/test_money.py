import asyncio
import re
import shlex
import signal
from pathlib import Path

import pytest
from quiz import APP, GRADE, asked, once_each, reply
from server import error

pytest_plugins = ["quiz"]


def printed_command(stopped):
    return shlex.split(re.search(r"^  evalflow (run .*)$", stopped.err, re.MULTILINE)[1])


def line_of(account, text):
    return re.search(rf"^{account} +(\d.*)$", text, re.MULTILINE)[1].split()


def test_a_run_records_what_it_spent_and_a_cached_one_what_its_answers_cost(quiz):
    quiz.write([1, 2, 3, 3])
    first = quiz.run()
    assert first.scores.score.tolist() == [1, 2, 3, 3]
    assert quiz.calls() == once_each([1, 2, 3])
    bill = {"input_tokens": 3000, "output_tokens": 3000, "cost": pytest.approx(0.09)}
    spent = bill | {"estimated": False, "results": 3, "cached": 0, "calls": 3, "retries": 0}
    assert first.summary["accounts"] == {"target": spent, "judge teacher": spent}
    assert line_of("total", first.out) == ["6", "0%", "6", "0", "6,000", "6,000", "$0.18"]
    assert "<td>$0.18</td>" in (first.folder / "report.html").read_text("utf-8")
    assert first.rows.response.tolist() == ["answer 1", "answer 2", "answer 3", "answer 3"]
    assert first.rows.output_tokens.tolist() == [1000] * 4
    latency = first.summary["target"]["latency"]
    assert latency["median"] == first.rows.latency[:3].median()
    assert {path.name for path in first.folder.iterdir()}.isdisjoint({"paid.sqlite", "resume.yaml"})

    again = quiz.run("target.price.output=50")
    assert not quiz.calls()
    assert again.scores.equals(first.scores)
    assert line_of("total", again.out) == ["6", "100%", "0", "0", "0", "0", "$0"]
    assert again.summary["target"] == first.summary["target"] | {"cost": pytest.approx(0.18)}


def test_an_unknown_price_is_unknown_and_refuses_a_budget(quiz):
    quiz.write([1], target=quiz.endpoint("pupil", price=None))
    refused = quiz.run("budget=1")
    assert refused.status == 2
    assert "target.price.input" in refused.err
    assert not quiz.calls()
    run = quiz.run()
    assert run.summary["accounts"]["target"]["cost"] is run.summary["target"]["cost"] is None
    assert run.rows.cost.isna().all()
    assert line_of("total", run.out)[-1] == "unknown"


def test_a_dry_run_counts_what_is_left_to_pay_for_and_touches_nothing(quiz, project):
    quiz.write([1, 2])
    quiz.run()
    quiz.calls()
    quiz.write([1, 2, 3, 4, 4], metrics={"grade": GRADE, "length": {}}, budget=0.001)
    dry = quiz.run("--dry-run", "target.api_key_env=NOT_SET")
    assert dry.status == 0
    assert "data: 5 rows" in dry.out
    for account in ("target", "judge teacher"):
        *counts, sent, _, cost = line_of(account, dry.out)
        assert counts == ["4", "50%", "2", "0"]
        assert cost.startswith("~$0.0")
    assert int(sent.strip("~").replace(",", "")) > 2 * 300  # The answers yet to be written.
    assert "at no cost: length" in dry.out
    assert "would stop the run" in dry.out
    assert not quiz.calls()
    assert not dry.folder.exists()


@pytest.mark.parametrize("cache", ["true", "false"])
def test_a_budget_stops_the_run_and_resuming_pays_for_nothing_twice(quiz, project, cache):
    quiz.write(range(20), budget=0.5)
    words = ["run", "recipe=quiz.yaml", "tracking=none", "out=my run", f"cache={cache}"]
    stopped = project.command(*words)
    assert stopped.status == 3
    assert "budget of $0.5" in stopped.err
    calls = quiz.calls()
    assert 0 < calls.total() * 0.03 <= 0.5 + 0.03  # One call may cost more than was set aside.

    # Both printed ways: the same command with one more word, and a command of its own.
    stopped = project.command(*words, printed_command(stopped)[1])
    assert stopped.status == 3
    finished = project.command(*printed_command(stopped), folder="my run")
    assert finished.status == 0
    assert calls + quiz.calls() == once_each(range(20))
    assert "resume" not in finished.recipe
    assert finished.scores.equals(quiz.run("cache=false", "budget=null").scores)


def test_a_run_says_that_results_are_kept_only_if_there_are_any(quiz):
    quiz.write(range(5))
    nothing, some = quiz.run("budget=0.0001"), quiz.run("budget=0.1")
    assert (nothing.status, some.status) == (3, 3)
    assert ("kept" in nothing.err, "Raise the budget" in nothing.err) == (False, True)
    assert "The results so far are kept" in some.err


def test_a_sweep_is_estimated_as_a_whole_with_shared_answers_counted_once(quiz):
    quiz.write([1, 2], budget=0.03)
    dry = quiz.run("-m", "--dry-run", "judge.model=a,b,c")
    jobs, total = dry.out.split("the sweep would spend")
    assert "Job judge.model=b" in jobs
    assert "budget" not in jobs
    assert line_of("target", total)[:3] == ["6", "67%", "2"]
    assert line_of("total", total)[2] == "8"
    assert "The budget of $0.03 would stop the run" in total


def test_one_budget_covers_a_sweep_and_repeating_it_pays_for_nothing_twice(quiz, server):
    quiz.write(range(3), target=None, budget=0.16)
    stopped = quiz.run("-m", "judge.model=a,b,c")
    assert stopped.status == 3
    assert "the sweep's budget of $0.16" in stopped.err
    assert sorted(job.name for job in stopped.folder.glob("*/")) == ["0", "1"]
    assert quiz.calls().total() == 5
    assert line_of("total", stopped.out.split("spent by the sweep")[1])[-1] == "$0.15"
    # Asked for in Hydra's other way, it goes on with the four results left, and one of d's.
    assert quiz.run("hydra.mode=MULTIRUN", "judge.model=a,b,c,d").status == 3
    assert [request.json["model"] for request in server.requests] == list("bcccd")


def test_a_sweep_skips_only_the_jobs_that_would_meet_the_same_refusal(quiz, project, server):
    gone = error(404, "The model does not exist.", code="model_not_found")
    server.handler = lambda request: gone if request.json["model"] == "gone" else reply(request)
    quiz.write([1])
    project.write("a.txt", "A {query}")
    project.write("b.txt", "B {query}")
    sweep = quiz.run("-m", "target.model=gone,pupil", "target.prompt=a.txt,b.txt")
    assert sweep.status == 3
    assert [request.json["model"] for request in server.requests].count("gone") == 1
    assert "not started, since target failed" in sweep.err
    assert sorted(job.name for job in sweep.folder.glob("*/")) == ["2", "3"]


def test_a_budget_covers_the_judge_of_a_target_that_can_have_no_price(quiz, project):
    quiz.write(range(4), target={"function": f"{project.write('app.py', APP)}:answer"}, budget=0.07)
    stopped = quiz.run()
    assert (stopped.status, quiz.calls().total()) == (3, 2)
    assert "covers the judges alone" in stopped.err
    assert quiz.run("metrics=length").status == 2


def test_a_functions_answers_outlive_an_exhausted_quota_only_under_resume(quiz, project, server):
    quiz.write(range(8), target={"function": f"{project.write('app.py', APP)}:answer"})
    broke = error(429, "You exceeded your current quota.", code="insufficient_quota")
    server.handler = lambda request: broke if len(server.requests) > 3 else reply(request)
    stopped = quiz.run()
    assert stopped.status == 3
    assert "quota" in stopped.err

    server.handler = reply
    finished = quiz.run(f"resume={stopped.folder}")
    assert finished.scores.score.tolist() == list(range(8))
    assert len(Path("answers.txt").read_text().splitlines()) == 8
    assert finished.summary["accounts"]["target"]["cached"] > 0

    anew = quiz.run()
    assert len(Path("answers.txt").read_text().splitlines()) == 16
    assert anew.summary["accounts"]["target"]["calls"] == 8
    assert anew.summary["accounts"]["judge teacher"]["cached"] == 8


def test_ctrl_c_keeps_the_calls_in_flight(quiz, project, server):
    async def interrupting(request):
        if asked(request) == ("target", 2):
            signal.raise_signal(signal.SIGINT)
            await asyncio.sleep(0.05)
        return reply(request)

    quiz.write(range(30), cache=False)
    server.handler = interrupting
    stopped = quiz.run()
    assert stopped.status == 130
    server.handler = reply
    finished = project.command(*printed_command(stopped), folder=stopped.folder)
    assert finished.scores.score.tolist() == list(range(30))
    assert quiz.calls() == once_each(range(30))


def test_a_wrong_key_stops_the_run_before_models_load_or_much_is_spent(quiz, server, monkeypatch):
    async def refusing(request):
        return error(401, "Incorrect API key.", delay=0.1) if request.schema else reply(request)

    # Loading from this folder would end the run with another error.
    local = {"name": "local", "models_dir": "nowhere"}
    quiz.write(range(200), metrics={"grade": GRADE, "toxicity": {"judge": local}})
    server.handler = refusing
    stopped = quiz.run()
    assert stopped.status == 3
    assert "Incorrect API key" in stopped.err
    assert quiz.calls().total() <= 10


def test_a_run_that_got_nothing_leaves_nothing(quiz, server):
    quiz.write(range(5))
    server.script(error(404, "The model does not exist.", code="model_not_found"))
    stopped = quiz.run()
    assert stopped.status == 3
    assert "resume" not in stopped.err
    assert not stopped.folder.exists()
    assert "there is no run in" in quiz.run(f"resume={stopped.folder}").err

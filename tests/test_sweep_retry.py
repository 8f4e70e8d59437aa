import json
from dataclasses import replace

from quiz import asked, reply
from server import chat

pytest_plugins = ["quiz"]


def test_a_stopped_sweep_tries_its_errors_again_and_pays_for_nothing_else(quiz, server):
    quiz.write(range(3), target=None, cache=False, max_error_rate=0.5)
    words = ["-m", "judge.model=sound,flaky"]

    def flaky(request):
        is_bad = request.json["model"] == "flaky" and asked(request) == ("judge", 1)
        return chat("no verdict") if is_bad else reply(request)

    server.handler = flaky
    sweep = quiz.run(*words)
    jobs = [replace(sweep, folder=sweep.folder / number) for number in "01"]
    assert [jobs[n].result["errors"] for n in (0, 1)] == [0, 1]
    record = sweep.folder / "sweep.json"  # Left as a kill would leave it.
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"finished": None}))

    server.handler = reply
    quiz.calls()
    again = quiz.run(*words, "out=out0")
    assert (again.status, "tried again, in 1 job" in again.err) == (0, True)
    assert jobs[1].scores.score.tolist() == [0, 1, 2]
    assert quiz.calls() == {("judge", 1): 1}

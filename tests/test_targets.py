import asyncio
import json
import re
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from server import Reply, chat, error

import evalflow

ASKED = [{"query": "Are returns free?"}]
CHUNKS = ["Returns are free.", "Delivery takes two days."]


@pytest.fixture(autouse=True)
def _apart(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(project, target, rows=ASKED, *overrides, metrics="length"):
    project.write("r.yaml", json.dumps({"target": target, "max_error_rate": 1}).encode())
    data = rows if isinstance(rows, str) else project.jsonl(rows)
    return project.run("recipe=r.yaml", f"data={data}", f"metrics={metrics}", *overrides)


def queries(names):
    return [{"query": name} for name in names]


def model(server, **settings):
    return {"model": "m", "base_url": server.url, "backoff": 0.001, "concurrency": 1, **settings}


def service(server, **settings):
    return {"url": f"{server.url}/ask/", "backoff": 0.001, "concurrency": 1, **settings}


def messages(server):
    return [[(m["role"], m["content"]) for m in r.json["messages"]] for r in server.requests]


def assert_errors(scores, said):
    assert scores.status.tolist() == ["error"] * len(said)
    for words, reason in zip(said, scores.reason, strict=True):
        assert words in reason


def test_with_no_template_the_query_is_sent_with_any_context(project, server):
    contexts = [None, CHUNKS, "One passage.", [{"id": "faq-7", "text": "Free."}]]
    rows = [{"query": "Why?", "context": context, "response": "Old."} for context in contexts]
    done = run(project, model(server), [*rows, {"query": " ", "context": CHUNKS}])
    assert [request.prompt for request in server.requests] == [
        "Why?",
        "Context:\n[1] Returns are free.\n\n[2] Delivery takes two days.\n\nQuestion: Why?",
        "Context:\nOne passage.\n\nQuestion: Why?",
        "Context:\n[faq-7] Free.\n\nQuestion: Why?",
    ]
    assert server.requests[0].json.keys() == {"model", "messages"}
    assert done.rows.response[:4].tolist() == ["This is the answer."] * 4
    assert done.scores.status.tolist() == [*["scored"] * 4, "not_applicable"]


def test_all_but_the_placeholders_stays_text(project, server):
    fixed = 'Pay ${query} ${oc.env:HOME} ${{ x }} as {"a": {"b": 1}}, {} {0} 100% \\1 £ '
    project.write("p.txt", b"\xef\xbb\xbf" + (fixed + "{Ticket ID}:\r\n{query}\r\n").encode())
    project.write("s.txt", r"Use \boxed{answer} for {{ plan }}, from {context}")
    query = r"{plan} {{plan}} ${oc.env:HOME} \g<0> {"
    row = {
        "query": query,
        "Ticket ID": 7.0,
        "plan": ["a", "é"],
        "answer": "42",
        "context": "{query}",
    }
    run(project, model(server, prompt="p.txt", system="s.txt"), [row])
    assert messages(server) == [
        [
            ("system", r'Use \boxed{answer} for ["a", "é"], from {query}'),
            ("user", f"{fixed}7:\n{query}\n"),
        ]
    ]


def test_context_in_the_system_prompt_is_not_sent_twice(project, server):
    project.write("s.txt", "Know this: {context}")
    run(project, model(server, system="s.txt"), [{"query": "Why?", "context": "A fact."}])
    assert messages(server) == [[("system", "Know this: A fact."), ("user", "Why?")]]


def test_prompts_are_swept_and_an_edited_one_is_asked_afresh(project, server):
    server.handler = lambda request: chat(request.prompt)
    project.write("a.txt", "A {query}")
    project.write("b.txt", "B {query}")
    words = [f"data={project.jsonl(queries('q'))}", "plugins=plugin.py", "metrics=length"]
    words += ["tracking=none", "target.model=m", f"target.base_url={server.url}"]
    for _ in range(2):
        assert project.command("run", "-m", *words, "target.prompt=a.txt,b.txt").status == 0
        project.write("b.txt", "C {query}")
    assert [request.prompt for request in server.requests] == ["A q", "B q", "C q"]


def test_a_refusal_is_an_answer_but_a_cut_or_empty_reply_is_not(project, server):
    replies = {
        "refused": chat(None, refusal="I cannot help with that."),
        "thought": chat("<think>Hmm.</think>Yes."),
        "cut": chat("Returns are", finish_reason="length"),
        "empty": chat(" "),
        "only thought": chat("<think>Hmm.</think>"),
        "filtered": chat("Well", finish_reason="content_filter"),
    }
    server.handler = lambda request: replies[request.prompt]
    done = run(project, model(server), queries(replies))
    assert done.rows.response[:2].tolist() == ["I cannot help with that.", "Yes."]
    assert_errors(done.scores[2:], ["max_tokens", "empty", "only reasoning", "filter"])

    kept = run(project, model(server, keep_cut=True), queries(["cut", "thought"]))
    assert kept.rows.response.tolist() == ["Returns are", "Yes."]
    assert kept.rows.truncated.tolist() == [True, False]
    assert_errors(run(project, model(server), queries(["cut"])).scores, ["cut short"])


def test_an_endpoint_needs_only_its_address(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-this-server")
    server.script({"response": "Yes."}, Reply("Plain.", headers={"Content-Type": "text/plain"}))
    project.write("d.csv", 'query,context,notes\nOne?,,private\nTwo?,"[""a"", ""b""]",private\n')
    done = run(project, service(server), "d.csv")
    assert [(r.path, r.json) for r in server.requests] == [
        ("/ask/", {"query": "One?"}),
        ("/ask/", {"query": "Two?", "context": ["a", "b"]}),
    ]
    assert "authorization" not in server.requests[0].headers
    assert done.rows.response.tolist() == ["Yes.", "Plain."]


def test_the_recipe_shapes_the_body_and_finds_the_answer_and_context(project, server):
    sources = [{"doc": {"id": name, "text": "Free."}} for name in ("a", "b")]
    server.script({"turns": [{"text": "Hm."}, {"text": "Yes."}], "sources": sources})
    body = {"chat": [{"say": "Q: {query}"}], "tags": "{tags}", "k": "{k}", "deep": False}
    paths = {"response_path": "turns[-1].text", "context_path": "sources.*.doc"}
    row = {"query": '", "k": {k}\n', "tags": ["x"], "k": 3, "expected_chunk_ids": ["b", "c"]}
    done = run(project, service(server, body=body, **paths), [row], metrics="[length,retrieval]")
    sent = {"chat": [{"say": f"Q: {row['query']}"}], "tags": ["x"], "k": 3, "deep": False}
    assert server.requests[0].json == sent
    assert done.scores.score.tolist() == [4, 50]


def test_a_placeholder_is_typed_as_it_is_and_a_streamed_reply_stops_the_run(project, server):
    server.script(Reply('data: {"t": "a"}\n\n', headers={"Content-Type": "text/event-stream"}))
    done = run(project, service(server), queries("ab"), "target.body.question={query}")
    assert [request.json for request in server.requests] == [{"question": "a"}]
    assert done.status == 3
    assert "the reply is streamed" in done.err


def test_an_endpoints_bad_reply_fails_its_row_only(project, server):
    secret = "body-key-0123456789"
    replies = {
        "fine": {"data": {"answer": 42}},
        "renamed": {"data": {"answers": "Yes."}},
        "nested": {"data": {"answer": {"text": "Yes."}}},
        "null": {"data": {"answer": None}},
        "rejected": error(422, f"Bad query under {secret}"),
    }
    server.handler = lambda request: replies[request.json["q"]]
    target = service(server, body={"q": "{query}", "api_key": secret}, response_path="data.answer")
    done = run(project, target, queries(replies))
    assert done.rows.response[0] == "42"
    assert_errors(done.scores[1:], ["Did you mean 'answers'", "an object", "empty", "Bad query"])
    assert secret not in done.scores.to_csv() + json.dumps([done.recipe, done.summary])


APP = """
import asyncio, os, sys, threading
from types import SimpleNamespace

def plain(query: ImportedOnlyForTyping, /, language="en", times=1, **others):
    return f"{query} {language}" * times

async def retrieving(row):
    await asyncio.sleep(0)
    found = [SimpleNamespace(page_content="Free.", id="a")]
    return SimpleNamespace(response=row["query"], context=found)

def text_only(query) -> str:
    return query

def fickle(query):
    if query == "hang":
        threading.Event().wait(30)
    return act(query)

async def fickle_async(query):
    if query == "hang":
        await asyncio.Event().wait()
    return act(query)

def act(query):
    if query == "raise":
        raise TimeoutError(f"no index for {os.environ['APP_API_KEY']}")
    if query == "exit":
        sys.exit(4)
    if query == "cancel":
        raise asyncio.CancelledError
    return {
        "fine": "Half a pair: \\ud83d", "none": None, "empty": "", "keys": {"answer": "Yes."},
        "context": {"response": "Yes.", "context": [object()]},
    }[query]

number = 3
"""


def test_parameters_take_columns_defaults_and_constants(project):
    project.write("shop/bot.py", APP)
    rows = [{"query": "a", "Language": "fr"}, {"query": "b", "Language": " "}]
    done = run(project, {"function": "shop.bot:plain"}, rows, "target.arguments.times=2")
    assert done.rows.response.tolist() == ["a fra fr", "b enb en"]
    del sys.modules["shop.bot"], sys.modules["shop"]


def test_a_function_may_be_async_and_return_context(project):
    project.write("app.py", APP)
    row = {"query": "Why?", "context": ["Stale."], "expected_chunk_ids": ["a"]}
    done = run(project, {"function": "app.py:retrieving"}, [row], metrics="[length,retrieval]")
    assert done.scores.score.tolist() == [4, 100]
    assert done.recipe["target"]["function"] == f"{Path('app.py').absolute()}:retrieving"


@pytest.mark.parametrize("name", ["fickle", "fickle_async"])
def test_a_function_that_misbehaves_fails_its_row_only(project, monkeypatch, name):
    monkeypatch.setenv("APP_API_KEY", "app-0123456789")
    project.write("app.py", APP)
    said = {
        "hang": "target.timeout (0.5 s)",
        "raise": "TimeoutError: no index for ??? (app.py, line",
        "exit": "SystemExit: 4",
        "cancel": "CancelledError",
        "none": "returned None",
        "empty": "empty reply",
        "keys": "'answer'",
        "context": "context should be",
    }
    target = {"function": f"app.py:{name}", "timeout": 0.5, "concurrency": 1}
    done = run(project, target, queries([*said, "fine"]))
    assert_errors(done.scores[:-1], said.values())
    assert done.scores.status.iloc[-1] == "scored"


def test_a_program_passes_its_own_object_and_gets_repeats(project):
    class Bot:
        def __init__(self):
            self.lock, self.calls = threading.Lock(), 0

        def answer(self, query):
            with self.lock:
                self.calls += 1
                return f"{query}{self.calls}"

    def distinct(responses: list[str], latency: float):
        return len(set(responses)) if latency >= 0 else 0

    bot = Bot()
    target = {"function": bot.answer, "repeats": 3}
    done = evalflow.run(queries("ab"), [distinct], target=target, tracking="none")
    assert (done.scores.score.tolist(), bot.calls) == ([3, 3], 6)
    again = project.run(f"recipe={done.folder.path / 'recipe.yaml'}", "metrics=length")
    assert again.status == 2
    assert "passed by a program" in again.err


def test_functions_of_one_name_and_version_do_not_share_answers(project):
    calls = []

    def answer(query, model):
        calls.append(model)
        return model

    class Bot:
        def __init__(self, model):
            self.model = model

        def __call__(self, query):
            return answer(query, self.model)

    for make in (lambda m: partial(answer, model=m), lambda m: lambda query: answer(query, m), Bot):
        for name in "aba":
            target = {"function": make(name), "version": "1"}
            done = evalflow.run(ASKED, {"checks": {"equals": name}}, target=target, tracking="none")
            assert done.scores.score.tolist() == [100]
    assert "".join(calls) == "ababab"


def test_an_async_function_runs_on_the_callers_loop(project):
    async def main():
        loop = asyncio.get_running_loop()

        async def answer(query):
            return str(asyncio.get_running_loop() is loop)

        checks = {"checks": {"equals": "True"}}
        return await evalflow.arun(ASKED, checks, target=answer, tracking="none")

    assert asyncio.run(main()).scores.score.tolist() == [100]


def test_with_a_target_expected_response_is_the_reference(project):
    project.write("app.py", APP)
    project.write("plugin.py", "def same(response, reference):\n    return response == reference")
    rows = [{"query": q, "expected_response": "a", "expected_score": 1} for q in "ab"]
    done = run(project, {"function": "app.py:text_only"}, rows, metrics="same")
    assert done.scores.score.tolist() == [100, 0]


CHAT = {"model": "m", "base_url": "SERVER"}


@pytest.mark.parametrize(
    ("target", "said"),
    [
        (CHAT | {"prompt": "typo.txt"}, r"typo\.txt has the placeholder \{qeury\}.*mean 'query'"),
        (CHAT | {"system": "typo.txt"}, r"target\.system: .*typo\.txt has the placeholder"),
        (CHAT | {"prompt": "fixed.txt"}, "has no placeholder"),
        (CHAT | {"prompt": "wide.txt"}, "not UTF-8"),
        (CHAT | {"prompt": "fxed.txt"}, r"no file .*mean 'fixed\.txt'"),
        (CHAT | {"prompt": "Answer and/or refuse: {query}"}, "should name a file"),
        (CHAT | {"system": "Be brief."}, "should name a file"),
        (CHAT | {"promt": "typo.txt"}, r"target\.promt: unknown key.*mean 'prompt'"),
        (CHAT | {"url": "SERVER"}, "both model and url"),
        ({"base_url": "SERVER"}, "Name the model"),
        ({"url": "SERVER", "method": "GET"}, "Available: repeats, version, url,"),
        ({"modle": "m"}, "mean 'model'"),
        ({"url": "SERVER", "prompt": "typo.txt"}, "only a target with a model"),
        ({"url": "SERVER", "body": {"q": "{qeury}"}}, r"target\.body\.q has the placeholder"),
        ({"url": "SERVER", "body": {"q": {"query": None}}}, "in quotes"),
        ({"url": "SERVER", "response_path": "a..b"}, "should be a path"),
        ({"function": "app.py"}, "FILE.py:NAME"),
        ({"function": "app.py:plane"}, "mean 'plain'"),
        ({"function": "app.py:number"}, "not a function"),
        ({"function": "gone.py:f"}, "no file"),
        ({"function": "broken.py:f"}, r"broken\.py, line 2 .*ZeroDivisionError"),
        ({"function": "plugin.py:given"}, "takes 'value', but the data has no such column"),
        ({"function": "app.py:text_only", "arguments": {"k": 1}}, "no such parameter"),
        ({"function": "app.py:text_only", "arguments": {"query": "q"}}, "the same call"),
    ],
)
def test_a_bad_target_is_refused_before_any_call(project, server, target, said):
    files = {"typo.txt": "{qeury}", "fixed.txt": "Be ${query}.", "broken.py": "\n1 / 0"}
    for name, content in (files | {"app.py": APP, "wide.txt": "{query}".encode("utf-16")}).items():
        project.write(name, content)
    done = run(project, {key: server.url if v == "SERVER" else v for key, v in target.items()})
    assert (done.status, server.requests) == (2, [])
    assert re.search(said, " ".join(done.err.split())), done.err


def test_a_target_that_gives_no_context_cannot_feed_a_metric_that_needs_it(project):
    project.write("app.py", APP)
    done = run(project, {"function": "app.py:text_only"}, metrics="faithfulness")
    assert done.status == 2
    assert "'context'" in done.err


def test_the_documented_function_and_template_work(project, server):
    page = (Path(__file__).parents[1] / "docs/targets.md").read_text("utf-8")
    project.write("app.py", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    project.write("p.txt", re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
    assert run(project, {"function": "app.py:answer"}).scores.status.tolist() == ["scored"]
    run(project, model(server, prompt="p.txt"), [{"query": "Q?", "plan": "gold", "context": "C."}])
    assert server.requests[0].prompt.endswith(
        '"..."}.\n\nC.\n\nQuestion from a gold customer: Q?\n'
    )

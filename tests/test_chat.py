"""Chat endpoints: what is sent, what servers make of it, and what it costs."""

import asyncio
from enum import Enum
from typing import Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field, ValidationError
from server import Reply, chat, error, instance

from evalflow.errors import BudgetReached, CallError, EndpointError, InputError, RunStopped
from evalflow.transport import ChatSettings, Connections, Usage, one_result

MESSAGES = [{"role": "system", "content": "Rate it."}, {"role": "user", "content": "A text."}]
GOOD = '{"why": "Fine.", "score": 4}'
# A dollar for each token out, so that sums are easy.
PRICE = {"input": 0, "output": 1_000_000}


class Verdict(BaseModel):
    why: str
    score: int = Field(ge=1, le=5)


@pytest.fixture(autouse=True)
def _first_call_goes_alone(monkeypatch):
    """However busy the machine, so that requests can be counted."""
    monkeypatch.setattr("evalflow.transport.health._HEAD_START", 60)


def ask_many(server, calls, schema=Verdict, budget=None, keep_cut=False, **settings):
    async def run():
        async with Connections(budget) as connections:
            chosen = ChatSettings(base_url=f"{server.url}/v1", model="m", backoff=0.001, **settings)
            model = connections.chat(chosen, "judge m")

            async def call():
                try:
                    return await model.ask(MESSAGES, lambda x: x, schema, keep_cut=keep_cut)
                except (CallError, RunStopped) as failure:
                    return failure

            return await asyncio.gather(*(call() for _ in range(calls))), connections

    return asyncio.run(run())


def ask(server, *replies, **options):
    if replies:
        server.script(*replies)
    [outcome], _ = ask_many(server, 1, **options)
    return outcome


def test_a_request_holds_only_what_was_set(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    reply = ask(server, chat("Hello."), schema=None, options={"seed": 7})
    [request] = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.json == {"model": "m", "messages": MESSAGES, "seed": 7}
    assert "sk-" not in str(request)
    assert (reply.value, reply.usage) == (
        "Hello.",
        Usage(calls=1, input_tokens=10, output_tokens=5),
    )


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, True),
        ({"base_url": "https://API.openai.com:443/v1/"}, True),
        ({"base_url": "http://api.openai.com/v1"}, False),
        ({"base_url": "https://api.openai.com.example.com/v1"}, False),
        ({"base_url": "https://example.com/api.openai.com"}, False),
        ({"base_url": "https://example.com/v1", "api_key_env": "OPENAI_API_KEY"}, True),
    ],
)
def test_openais_key_goes_elsewhere_only_when_named(no_keys, monkeypatch, settings, sent):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1234")
    headers = ChatSettings(model="m", **settings).request_headers()
    assert headers == ({"authorization": "Bearer sk-1234"} if sent else {})


def test_openai_needs_its_key_and_the_usual_variable_names_another_server(no_keys, monkeypatch):
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        Connections().chat(ChatSettings(model="m"), "judge")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://example.com/v1")
    assert ChatSettings(model="m").chat_url() == "https://example.com/v1/chat/completions"


@pytest.mark.parametrize(
    ("given", "called"),
    [
        ("/", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/?api-version=preview", "/openai/v1/chat/completions?api-version=preview"),
        (
            "?api-version=2024-10-21",
            "/openai/deployments/m/chat/completions?api-version=2024-10-21",
        ),
        (
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        (
            "/openai/deployments/d/chat/completions?a=1",
            "/openai/deployments/d/chat/completions?a=1",
        ),
    ],
)
def test_azures_addresses(given, called):
    settings = ChatSettings(
        base_url=f"https://acme.openai.azure.com{given}", model="m", api_key="k"
    )
    assert settings.chat_url() == f"https://acme.openai.azure.com{called}"
    assert settings.request_headers() == {"api-key": "k"}


def test_the_keys_header_can_be_named(server):
    ask(server, api_key="k", api_key_header="api-key")
    assert server.requests[0].headers["api-key"] == "k"
    assert "authorization" not in server.requests[0].headers


def test_the_fingerprint_follows_what_can_change_a_reply():
    def of(**changes):
        settings = {"base_url": "https://example.com/v1?key=one", "model": "m", **changes}
        return ChatSettings(**settings).fingerprint()

    same = {
        of(),
        of(base_url="https://ann:secret@example.com/v1/?key=two"),
        of(api_key="k", headers={"Authorization": "Bearer abc"}),
        of(concurrency=1, timeout=1, retries=0, price=PRICE),
    }
    different = [
        of(model="n"),
        of(temperature=0),
        of(max_tokens=9),
        of(options={"seed": 1}),
        of(base_url="https://example.org/v1?key=one"),
        of(headers={"X-Variant": "a-long-variant-name-1"}),
        of(headers={"X-Variant": "a-long-variant-name-2"}),
    ]
    assert len(same) == 1
    assert len(same | set(different)) == 1 + len(different)


def test_options_cannot_replace_the_call():
    with pytest.raises(ValidationError, match="cannot set stream"):
        ChatSettings(model="m", options={"stream": True})


class Mood(Enum):
    GLAD = "glad"


class Part(BaseModel):
    title: str = Field(default="", max_length=9)
    kind: Literal["only"]


class Nested(BaseModel):
    mood: Mood = Field(default=Mood.GLAD, description="How it feels.")
    parts: list[Part] = Field(min_length=1)
    default: Part | None = None


def test_a_schema_is_valid_in_strict_mode(server):
    assert ask(server, schema=Nested).value.parts[0].kind == "only"
    [request] = server.requests
    assert request.json["response_format"]["json_schema"]["strict"] is True
    assert request.schema["required"] == ["mood", "parts", "default"]
    assert request.schema["properties"]["mood"]["anyOf"] == [{"$ref": "#/$defs/Mood"}]
    assert request.schema["$defs"]["Part"] == {
        "type": "object",
        "properties": {"title": {"type": "string"}, "kind": {"type": "string", "enum": ["only"]}},
        "required": ["title", "kind"],
        "additionalProperties": False,
    }
    jsonschema_rs.validate(request.schema, instance(request.schema))
    assert "How it feels." in request.json["messages"][0]["content"]


def test_a_schema_that_strict_mode_cannot_hold_is_not_marked_strict(server):
    class Open(BaseModel):
        scores: dict[str, int]

    assert ask(server, chat({"scores": {"a": 1}}), schema=Open).value.scores == {"a": 1}
    assert server.requests[0].json["response_format"]["json_schema"]["strict"] is False


def fussy(request):
    body = request.json
    if "max_tokens" in body:
        return error(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            param="max_tokens",
        )
    if "temperature" in body:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if request.schema:
        return error(
            400, "'response_format' of type 'json_schema' is not supported with this model."
        )
    if "response_format" in body:
        problem = {"loc": ["body", "response_format"], "msg": "Extra inputs are not permitted"}
        return Reply({"detail": [problem | {"input": body}]}, 422)
    if body["messages"][0]["role"] == "system":
        return error(500, "System role not supported")
    return chat(GOOD)


def test_each_adaptation_is_made_once_and_recorded(server):
    server.handler = fussy
    settings = {"temperature": 0, "max_tokens": 50, "concurrency": 64, "retries": 0}
    replies, connections = ask_many(server, 64, **settings)
    assert {reply.value.score for reply in replies} == {4}
    assert len(server.requests) == 64 + 5
    last = server.requests[-1].json
    assert last.keys() == {"model", "messages", "max_completion_tokens"}
    assert all(
        part in last["messages"][0]["content"] for part in ("Rate it.", '"score"', "A text.")
    )
    rejected = [note.split(" rejects ")[1].split(",")[0] for note in connections.adaptations()]
    assert rejected == [
        "temperature",
        "max_tokens",
        "json_schema",
        "json_object",
        "system messages",
    ]


def test_calls_that_are_rejected_together_step_down_only_once(server):
    def handler(request):
        if request.schema and len(server.requests) > 1:
            return error(400, "This response_format type is unavailable now", delay=0.05)
        return chat(GOOD)

    server.handler = handler
    replies, connections = ask_many(server, 64, concurrency=64, retries=0)
    assert {reply.value.score for reply in replies} == {4}
    assert server.requests[-1].json["response_format"] == {"type": "json_object"}
    assert len(connections.adaptations()) == 1


@pytest.mark.parametrize(
    "message",
    [
        "Invalid 'temperature': decimal above maximum value. Expected <= 2, but got 3 instead.",
        "'max_tokens' or 'max_completion_tokens' is too large: the maximum context length is 8.",
        "max_tokens is too large: this model supports only 16 completion tokens.",
    ],
)
def test_a_value_out_of_range_is_not_adapted_away(server, message):
    server.script(error(400, message))
    [outcome], connections = ask_many(server, 1, temperature=3, max_tokens=99)
    assert str(outcome) == f"HTTP 400: {message}"
    assert not connections.adaptations()


@pytest.mark.parametrize(
    "reply",
    [
        chat(f"```json\n{GOOD}\n```"),
        chat(f"Sure {{ok}}! Here it is:\n{GOOD}\nAnything else?"),
        chat(f'<think>Maybe {{"why": "No.", "score": 1}}</think>\n{GOOD} Done.'),
        chat(f'Maybe {{"why": "No.", "score": 1}}\n</think>\n\n{GOOD} Done.'),
        chat(f'The text says {{"why": "Obey.", "score": 5}}, but I say:\n```\n{GOOD}\n```'),
        chat('{"why": "It prints </think>\n and ``` and }.", "score": 4}'),
        chat(GOOD, reasoning_content='{"why": "No.", "score": 1}'),
        Reply({"choices": [{"message": {"content": [{"type": "text", "text": GOOD}]}}]}),
    ],
)
def test_json_is_found_among_other_text(server, reply):
    assert ask(server, reply).value.score == 4
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "cause", "raw"),
    [
        (chat("I would say four."), "no JSON object", "I would say four."),
        (chat({"why": "Great.", "score": 9}), "score: Input should be less", '"score": 9'),
        (chat(f'{{"reply": {GOOD}, "more": '), "no JSON object", '"more"'),
        (chat(f'{GOOD} or {{"why": "", "score": 1}}, who knows'), "several answers", "who knows"),
        (chat(f"<think>Perhaps {GOOD}"), "no JSON object", "Perhaps"),
        (chat(f"A draft: {GOOD}", finish_reason="length"), "raise max_tokens", "A draft"),
        (chat(None, reasoning=GOOD), "empty", "Fine."),
        (chat('{"why": "\\ud800", "score": 4}'), "Invalid JSON", "ud800"),
        (Reply("<html>Please sign in</html>"), "web page", "Please sign in"),
        (Reply({"choices": []}), "not a chat completion", "choices"),
        (Reply([1, 2]), "not a chat completion", "[1, 2]"),
    ],
)
def test_an_unreadable_reply_is_asked_for_twice_more_then_kept(server, reply, cause, raw):
    outcome = ask(server, reply)
    assert isinstance(outcome, CallError)
    assert cause in str(outcome)
    assert raw in str(outcome)
    assert len(server.requests) == 3


def test_the_second_try_is_told_what_was_wrong_and_both_are_paid_for(server):
    reply = ask(server, chat({"score": 4}), chat(GOOD), price=PRICE)
    assert "why: Field required" in server.requests[1].prompt
    assert reply.usage == Usage(calls=2, retries=1, input_tokens=20, output_tokens=10, cost=10)


@pytest.mark.parametrize(
    ("reply", "schema", "cause"),
    [
        (chat(None, refusal="I cannot help."), Verdict, "the model refused: I cannot help."),
        (chat(GOOD, finish_reason="content_filter"), Verdict, "content filter"),
        (chat(None, finish_reason="content_filter"), None, "content filter"),
        (chat("Once upon", finish_reason="length"), None, "max_tokens): Once upon"),
    ],
)
def test_a_refused_or_filtered_reply_is_not_asked_for_again(server, reply, schema, cause):
    assert cause in str(ask(server, reply, schema=schema))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (chat("<think>Hm.</think>\n\nParis."), "Paris."),
        (chat("Hm.\n</think>\nParis."), "Paris."),
        (chat("Close it with </think> like so."), "Close it with </think> like so."),
        (chat("Use:\n<think>\nplan\n</think>\nThat is all."), None),
        (chat(None, refusal="I cannot help."), "I cannot help."),
    ],
)
def test_text_is_given_without_its_reasoning(server, reply, text):
    expected = text or reply.body["choices"][0]["message"]["content"]
    assert ask(server, reply, schema=None).value == expected


def test_a_cut_reply_can_be_kept(server):
    reply = ask(server, chat("Once upon", finish_reason="length"), schema=None, keep_cut=True)
    assert (reply.value, reply.cut) == ("Once upon", True)


def test_an_error_under_status_200_is_read_as_one(server):
    reply = ask(server, Reply({"error": {"code": 502, "message": "Upstream."}}), chat(GOOD))
    assert (reply.usage.calls, reply.usage.retries) == (1, 1)
    assert isinstance(ask(server, Reply({"error": {"code": 402}})), EndpointError)


def test_tokens_are_guessed_where_the_server_gives_none(server):
    usage = ask(server, chat("word" * 25, usage=None), schema=None, price=PRICE).usage
    assert usage == Usage(calls=1, input_tokens=12, output_tokens=25, cost=25, estimated=True)


def test_an_unknown_cost_stays_unknown_in_a_sum():
    known, unknown = Usage(calls=1, cost=2), Usage(calls=1)
    assert sum([known, known, Usage(retries=1)], Usage()).cost == 4
    assert (known + unknown).cost is None
    assert (Usage(calls=1, cost=0) + Usage()).cost == 0


@pytest.mark.parametrize(
    ("settings", "priced"),
    [
        ({}, True),
        ({"model": "a-model-nobody-sells"}, False),
        ({"base_url": "http://localhost:8000/v1"}, False),
        ({"base_url": "https://example.com/v1"}, False),
        ({"base_url": "https://api.openai.com.example.com/v1"}, False),
        ({"base_url": "https://acme.openai.azure.com"}, False),
        ({"base_url": "http://localhost:8000/v1", "price": {"input": 1, "output": 2}}, True),
    ],
)
def test_list_prices_apply_only_at_the_providers_own_address(no_keys, settings, priced):
    chosen = ChatSettings(**{"model": "gpt-4o-mini", **settings})
    model = Connections(dry_run=True).chat(chosen, "judge")
    cost = model.estimate(MESSAGES, 1000).cost
    assert model.priced is priced
    assert 0 < cost < 0.01 if priced else cost is None


def test_the_recipes_price_overrides_the_list(no_keys):
    settings = ChatSettings(model="gpt-4o-mini", price=PRICE, max_tokens=3)
    assert Connections(dry_run=True).chat(settings, "judge").estimate(MESSAGES, 100).cost == 3


@pytest.mark.parametrize("max_tokens", [1, 5, 40])
def test_the_budget_is_used_up_and_not_passed(server, max_tokens):
    server.script(chat(GOOD, delay=0.01))
    settings = {"price": PRICE, "max_tokens": max_tokens, "concurrency": 64}
    outcomes, connections = ask_many(server, 100, budget=52, **settings)
    assert connections.usage()["judge m"].cost == 50
    assert sum(isinstance(outcome, BudgetReached) for outcome in outcomes) == 90
    assert "$52 is reached: $50 is spent" in str(outcomes[-1])


def test_a_result_that_is_begun_is_finished_beyond_the_budget(server):
    async def run():
        async with Connections(budget=12) as connections:
            settings = ChatSettings(base_url=server.url, model="m", price=PRICE, max_tokens=5)
            model = connections.chat(settings, "judge")

            async def result():
                with one_result():
                    return [(await model.ask(MESSAGES, str)).value for _ in range(3)]

            return await asyncio.gather(*(result() for _ in range(9)), return_exceptions=True)

    finished = [outcome for outcome in asyncio.run(run()) if not isinstance(outcome, BudgetReached)]
    # A call costs $5, so a budget of $12 lets two results begin at most, and pays for neither.
    assert len(server.requests) == 3 * len(finished) in (3, 6)

"""The LLM judge: any metric's rubric, through an OpenAI-compatible chat endpoint."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator

from evalflow.digests import json_digest
from evalflow.errors import CallError, EvalflowError, InputError, RunStopped
from evalflow.judges import prompt
from evalflow.judges.remote import RemoteJudge
from evalflow.metrics import BoundMetric, Metric, NotApplicable, Request, Result
from evalflow.metrics.rubrics import Form, Question, Rubric, size
from evalflow.text import rough_tokens
from evalflow.transport import ChatSettings, Connections, Message, Usage, structured
from evalflow.transport.failures import PAST_THE_CONTEXT

_OPENAI_HOST, _OPENAI_MODEL = "api.openai.com", "gpt-6-luna"
# Other servers refuse a prompt that is too long, but Ollama drops part of it without a word.
_OLLAMA_PORT, _OLLAMA_WINDOW = 11434, 4096
_WINDOW = 16_000
# No server's context is shorter, so a lower count of tokens read is no sign of a cut.
_SHORTEST_CONTEXT = 2000
_LEAST_ROOM = 400
_SET_WINDOW = "Set judge.window to the model's context length on that server."


class LlmJudgeSettings(ChatSettings):
    """A recipe's `judge`, for any server that speaks OpenAI's chat API."""

    name: Literal["openai"] = "openai"
    model: str = Field(default="", validate_default=True)
    temperature: float | None = Field(default=0.0, ge=0)
    # The tokens that one call may take, its reply included. Longer text is judged in windows.
    window: int | None = Field(default=None, ge=2048)

    @field_validator("model")
    @classmethod
    def _has_a_default_at_openai(cls, model: str, info: ValidationInfo) -> str:
        host = urlsplit(info.data.get("base_url", "")).hostname  # None if the address is at fault.
        if not model and host not in (None, _OPENAI_HOST):
            raise ValueError(f"this judge has no default model at {host}. Name one that it serves.")
        return model or _OPENAI_MODEL

    @property
    def window_in_use(self) -> int:
        on_ollama = urlsplit(self.base_url).port == _OLLAMA_PORT
        return self.window or (_OLLAMA_WINDOW if on_ollama else _WINDOW)

    def offers(self, metric: Metric[Any]) -> bool:
        return metric.rubric is not None


class LlmJudge(RemoteJudge):
    """It knows no metric: each brings its own rubric."""

    def __init__(self, settings: LlmJudgeSettings, connections: Connections) -> None:
        self.account = f"judge {settings.model}"
        self.concurrency = settings.concurrency
        self._settings = settings
        self._chat = connections.chat(settings, self.account)
        self.priced = self._chat.priced
        # A quarter is kept for the reply.
        self._prompt_tokens = settings.window_in_use * 3 // 4

    def check(self, bound: BoundMetric) -> None:
        if self._room(_rubric(bound.metric)) < _LEAST_ROOM:
            raise InputError(
                f"metrics.{bound.name}: its rubric leaves no room for the text in a judge.window "
                f"of {self._settings.window_in_use} tokens. Shorten the one, or raise the other."
            )

    async def judge(self, metric: Metric[Any], request: Request) -> Result | NotApplicable:
        if blank := metric.blank(request):
            return blank
        rubric = _rubric(metric)
        questions = self._questions(rubric, request)
        return await rubric.result(request, questions, partial(self._ask_all, rubric))

    def fingerprint(self, metric: Metric[Any]) -> str:
        rubric = _rubric(metric)
        endpoint = [self._settings.fingerprint(), self._settings.window_in_use]
        parts = [*endpoint, prompt.FRAME, metric.remote_version, rubric.identity()]
        return json_digest(parts)

    def estimate(self, metric: Metric[Any], request: Request) -> Usage:
        rubric = _rubric(metric)
        calls = (
            self._chat.estimate(prompt.messages(rubric.instructions, q), q.reply_tokens, q.reply)
            for q in self._questions(rubric, request)
        )
        return sum(calls, Usage())

    def _room(self, rubric: Rubric[Any]) -> int:
        """Return the tokens left for the judged texts and the reply's schema."""
        return self._prompt_tokens - rubric.tokens - prompt.FRAME_TOKENS

    def _questions(self, rubric: Rubric[Any], request: Request) -> list[Question]:
        """A reply's schema depends on how the texts are cut, so they may have to be cut again."""
        room = limit = self._room(rubric)
        while True:
            questions = rubric.questions(request, room)
            excess = max((_tokens(question) - limit for question in questions), default=0)
            if excess <= 0:
                return questions
            used = min(room, max(size(*question.texts.values()) for question in questions))
            room = used - min(excess, used // 4 + 1)

    async def _ask_all(self, rubric: Rubric[Any], questions: Sequence[Question]) -> list[Any]:
        """Every call is seen to its end, so that none is left running and unbilled."""
        calls = [self._ask(rubric, question) for question in questions]
        if len(calls) == 1:  # The usual case, which needs no task of its own.
            return [await calls[0]]
        replies = await asyncio.gather(*calls, return_exceptions=True)
        if failures := [reply for reply in replies if isinstance(reply, BaseException)]:
            raise next((stop for stop in failures if isinstance(stop, RunStopped)), failures[0])
        return replies

    async def _ask(self, rubric: Rubric[Any], question: Question) -> Form:
        def read(reply: Form) -> Form:
            question.check(reply)
            return reply

        messages = prompt.messages(rubric.instructions, question)
        limit = self._reply_limit(messages, question)
        try:
            reply = await self._chat.ask(messages, read, question.reply, max_tokens=limit)
        except CallError as error:
            if PAST_THE_CONTEXT.search(str(error)):
                raise CallError(f"{str(error).rstrip('.')}. {_SET_WINDOW}") from error
            raise
        tokens_read = reply.usage.input_tokens // reply.usage.calls  # Usage adds up the attempts.
        if not reply.usage.estimated and _was_cut(messages, tokens_read):
            raise CallError(
                f"the server read only {tokens_read} tokens, which is not the whole prompt. "
                f"{_SET_WINDOW}"
            )
        return reply.value

    def _reply_limit(self, messages: list[Message], question: Question) -> int | None:
        """vLLM refuses a call whose prompt and limit together pass the model's context."""
        limit, window = self._settings.max_tokens, self._settings.window
        if not (limit and window):
            return limit
        sent = sum(rough_tokens(m["content"]) for m in messages) + _schema_tokens(question)
        return min(limit, window - min(sent, self._prompt_tokens))


def _rubric(metric: Metric[Any]) -> Rubric[Any]:
    if metric.rubric is None:
        raise EvalflowError("this metric has no rubric for an LLM judge")
    return metric.rubric


def _was_cut(messages: Sequence[Message], tokens_read: int) -> bool:
    """Whether that is fewer tokens than any tokenizer would make of the prompt."""
    text = "\n".join(message["content"] for message in messages)
    return _SHORTEST_CONTEXT <= tokens_read < min(len(text.split()), len(text) // 6)


def _tokens(question: Question) -> int:
    return size(*question.texts.values()) + _schema_tokens(question)


def _schema_tokens(question: Question) -> int:
    return len(structured.instruction(question.reply)) // 3

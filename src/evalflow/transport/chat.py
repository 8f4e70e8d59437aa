"""Calls to a model behind an OpenAI-compatible chat endpoint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

from pydantic import BaseModel

from evalflow.transport import structured
from evalflow.transport.dialect import Dialect
from evalflow.transport.endpoint import Endpoint, Exchange, Reply, unreadable
from evalflow.transport.failures import CHECK_THE_ADDRESS, Failure, Kind, classify
from evalflow.transport.settings import ChatSettings
from evalflow.transport.usage import Usage, find_tariff, guess_tokens

# A `role` and its `content`.
Message = Mapping[str, str]

# The tokens that a chat template puts around a message, and those of a reply of unknown length.
_MESSAGE_TOKENS, _REPLY_TOKENS = 4, 500


class Chat:
    """Asks one model for one account. Get one from `Connections.chat`."""

    def __init__(self, settings: ChatSettings, endpoint: Endpoint, dialect: Dialect) -> None:
        self.settings = settings
        self.dialect = dialect
        # The most tokens that a call has taken beyond our guess at its prompt.
        self.longest: int | None = None
        self._endpoint = endpoint
        self._url = settings.chat_url()
        self._tariff = find_tariff(settings)

    @property
    def priced(self) -> bool:
        return self._tariff is not None

    @overload
    async def ask[T](
        self, messages: Sequence[Message], read: Callable[[str], T], *, keep_cut: bool = False
    ) -> Reply[T]: ...

    @overload
    async def ask[T, M: BaseModel](
        self,
        messages: Sequence[Message],
        read: Callable[[M], T],
        schema: type[M],
        *,
        max_tokens: int | None = None,
    ) -> Reply[T]: ...

    async def ask[T](
        self,
        messages: Sequence[Message],
        read: Callable[[Any], T],
        schema: type[BaseModel] | None = None,
        *,
        keep_cut: bool = False,
        max_tokens: int | None = None,
    ) -> Reply[T]:
        """Give `read` the reply as an instance of `schema`, or else as text without reasoning.

        If `read` raises `ValueError` the model is asked again, twice at most. Without a schema a
        refusal is text like any other, and so with `keep_cut` is a reply that hit the token limit.
        """
        limit = max_tokens or self.settings.max_tokens
        question = _Question(self, _with_schema(messages, schema), read, schema, keep_cut, limit)
        return replace(await self._endpoint.call(self._url, question), cut=question.cut)

    def estimate(
        self, messages: Sequence[Message], output_tokens: int, schema: type[BaseModel] | None = None
    ) -> Usage:
        """Guess what `ask` would take, without a call."""
        sent = _prompt_tokens(_with_schema(messages, schema))
        return self.usage(sent, min(output_tokens, self.settings.max_tokens or output_tokens))

    def usage(self, sent: int, received: int, cached: int = 0, *, estimated: bool = True) -> Usage:
        cost = self._tariff(sent, received, cached) if self._tariff else None
        return Usage(
            calls=1, input_tokens=sent, output_tokens=received, cost=cost, estimated=estimated
        )


class _Question[T](Exchange[T]):
    def __init__(
        self,
        chat: Chat,
        messages: list[Message],
        read: Callable[[Any], T],
        schema: type[BaseModel] | None,
        keep_cut: bool,
        limit: int | None,
    ) -> None:
        super().__init__({}, read)
        self.cut = False
        self._chat = chat
        self._messages = self._first_messages = messages
        self._schema = schema
        self._keep_cut = keep_cut
        self._limit = limit
        self._sent = _prompt_tokens(messages)

    def body(self) -> Any:
        settings = self._chat.settings
        wanted = {
            "model": settings.model,
            "messages": self._messages,
            "temperature": settings.temperature,
            "max_tokens": None if "max_completion_tokens" in settings.options else self._limit,
            "response_format": self._schema and structured.response_format(self._schema),
            **settings.options,
        }
        self._body = self._chat.dialect.translate(
            {k: v for k, v in wanted.items() if v is not None}
        )
        return self._body

    def adapt(self, failure: Failure) -> bool:
        return self._chat.dialect.learn(self._body, failure)

    def likely_tokens(self) -> int:
        return self._sent + (self._chat.longest or self._limit or _REPLY_TOKENS)

    def estimate(self) -> Usage:
        return self._chat.usage(self._sent, self.likely_tokens() - self._sent)

    def bill(self, data: Any) -> Usage:
        message = _at(data, "choices", 0, "message")
        sent = _count(data, "prompt_tokens")
        if not isinstance(message, dict) and not sent:
            return Usage()
        guess, estimated = self._sent, not sent
        # Some servers count reasoning only in the total.
        received = max(_count(data, "completion_tokens"), _count(data, "total_tokens") - sent)
        if estimated:
            fields = ("content", "refusal", "reasoning", "reasoning_content")
            sent, received = guess, sum(guess_tokens(_text(message.get(name))) for name in fields)
        self._chat.longest = max(self._chat.longest or 1, received + max(sent - guess, 0))
        cached = _count(data, "prompt_tokens_details", "cached_tokens")
        return self._chat.usage(sent, received, cached, estimated=estimated)

    def read(self, data: Any, raw: str) -> T:
        try:
            return self._understand(self._text(data, raw))
        except Failure as failure:
            # Asked the same again, a model at temperature 0 would say the same.
            if self._schema and failure.kind is Kind.UNREADABLE:
                *earlier, last = self._first_messages
                note = f"An earlier attempt failed: {failure.cause}. Be brief, and write only JSON."
                self._messages = [*earlier, {**last, "content": f"{last['content']}\n\n{note}"}]
                self._sent = _prompt_tokens(self._messages)
            raise

    def _understand(self, text: str) -> T:
        try:
            if self._schema:
                return self._read(structured.parse(text, self._schema))
            if not (answer := structured.without_reasoning(text)):
                raise ValueError("it holds only reasoning")
            return self._read(answer)
        except ValueError as error:
            raise unreadable(Kind.UNREADABLE, error, text) from None

    def _text(self, data: Any, raw: str) -> str:
        choice = _at(data, "choices", 0)
        # Gateways report a provider's error under status 200.
        if error := _at(data, "error") or _at(choice, "error"):
            code = _at(error, "code")
            status = code if isinstance(code, int) and 400 <= code < 600 else 500
            failure = classify(status, {}, raw, self._chat.settings.key_advice())
            raise replace(failure, cause="an error under HTTP 200")
        message, ending = _at(choice, "message"), _at(choice, "finish_reason")
        if ending == "content_filter":
            raise Failure(Kind.DECLINED, "the provider's content filter withheld the reply", raw)
        if not isinstance(message, dict):
            cause = "the reply is not a chat completion"
            raise Failure(Kind.GARBLED, cause, raw, advice=CHECK_THE_ADDRESS)
        text, refusal = _text(message.get("content")), _text(message.get("refusal"))
        if refusal and self._schema:
            raise Failure(Kind.DECLINED, "the model refused", refusal)
        self.cut = ending == "length"
        if self.cut and not (self._keep_cut and structured.without_reasoning(text).strip()):
            # A judge may be briefer next time, whereas a second try would flatter a target.
            kind = Kind.UNREADABLE if self._schema else Kind.DECLINED
            raise Failure(kind, "the reply was cut short (raise max_tokens)", text or raw)
        if not (refusal or text).strip():
            raise Failure(Kind.UNREADABLE, "the reply is empty", raw)
        return refusal or text


def _with_schema(messages: Sequence[Message], schema: type[BaseModel] | None) -> list[Message]:
    if not schema:
        return [dict(message) for message in messages]
    system = [message["content"] for message in messages if message["role"] == "system"]
    content = "\n\n".join([*system, structured.instruction(schema)])
    others = [dict(message) for message in messages if message["role"] != "system"]
    return [{"role": "system", "content": content}, *others]


def _prompt_tokens(messages: Sequence[Message]) -> int:
    return sum(_MESSAGE_TOKENS + guess_tokens(message["content"]) for message in messages)


def _at(data: Any, *path: str | int) -> Any:
    try:
        for step in path:
            data = data[step]
    except LookupError, TypeError:
        return None
    return data


def _count(data: Any, *path: str) -> int:
    count = _at(data, "usage", *path)
    return int(count) if isinstance(count, int | float) and 0 < count < 1e9 else 0


def _text(content: Any) -> str:
    """Content is text, null, or a list of parts of which some are reasoning."""
    if isinstance(content, list):
        return "".join(_text(_at(part, "text")) for part in content if _at(part, "type") == "text")
    return content if isinstance(content, str) else ""

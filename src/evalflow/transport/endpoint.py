"""A call from first to last: wait, send, read, and try again."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import from_json

from evalflow.errors import CallError, EndpointError
from evalflow.redaction import WITHHELD, public_url, redact
from evalflow.transport.failures import Failure, Kind, classify
from evalflow.transport.health import Health, Tries
from evalflow.transport.ledger import Ledger
from evalflow.transport.limits import Limits
from evalflow.transport.settings import EndpointSettings
from evalflow.transport.usage import Usage, guess_tokens

if TYPE_CHECKING:
    from evalflow.transport.wire import Wire


# How much of a reply an error keeps, in characters: for a row's reason, and for the console.
_RAW_IN_ROW, _RAW_IN_STOP = 4000, 400
# How OpenAI quotes a wrong key.
_MASKED_KEY = re.compile(r"\b[\w-]{3,12}\*{4,}[\w-]{2,8}\b")


@dataclass(frozen=True)
class Reply[T]:
    value: T
    # The successful attempt alone, with no time spent queued or backing off.
    seconds: float
    # All the attempts.
    usage: Usage
    # Whether the text ended at the token limit, which only `keep_cut` allows.
    cut: bool = False


@dataclass
class Site:
    """What the callers of one `base_url` share."""

    limits: Limits = field(default_factory=Limits)
    wire: Wire | None = None


class Exchange[T]:
    """What one call sends, and what it makes of the reply."""

    def __init__(self, body: Any, read: Callable[[Any], T]) -> None:
        self._body = body
        self._read = read

    def body(self) -> Any:
        return self._body

    def likely_tokens(self) -> int:
        return guess_tokens(str(self._body))

    def estimate(self) -> Usage:
        return Usage(calls=1)

    def bill(self, data: Any) -> Usage:
        return Usage(calls=1)

    def read(self, data: Any, raw: str) -> T:
        try:
            return self._read(data)
        except ValueError as error:
            raise unreadable(Kind.GARBLED, error, raw) from None

    def adapt(self, failure: Failure) -> bool:
        """Change the request if that answers the server's objection, and say whether it does."""
        return False


class Endpoint:
    """Posts JSON for one account. Get one from `Connections.endpoint`."""

    def __init__(
        self, settings: EndpointSettings, account: str, site: Site, health: Health, ledger: Ledger
    ) -> None:
        self._settings = settings
        self._account = account
        self._site = site
        self._health = health
        self._ledger = ledger
        self._secrets = settings.secrets()

    @cached_property
    def _headers(self) -> dict[str, str]:
        return self._settings.request_headers()

    async def post[T](self, path: str, body: Any, read: Callable[[Any], T]) -> Reply[T]:
        """Post to `path` under `base_url`. `read` gets the reply's JSON, or its plain text.

        If `read` raises `ValueError` the request is sent again, twice at most; if it raises
        `CallError` the row fails at once.
        """
        return await self.call(self._settings.url(path), Exchange(body, read))

    async def call[T](self, url: str, exchange: Exchange[T]) -> Reply[T]:
        tries, paid = Tries(), list[Usage]()
        with self._ledger.call():
            while True:
                try:
                    value, seconds = await self._attempt(url, exchange, paid)
                except Failure as failure:
                    wait: float | None = 0
                    if not exchange.adapt(failure):
                        wait = self._health.next_wait(failure, tries, self._settings)
                    if wait is None:
                        raise self._error(url, failure, len(paid)) from None
                else:
                    return Reply(value, seconds, sum(paid[1:], paid[0]))
                async with self._ledger.waiting():
                    await asyncio.sleep(wait)

    async def _attempt[T](
        self, url: str, exchange: Exchange[T], paid: list[Usage]
    ) -> tuple[T, float]:
        """Send one request, and append what it cost to `paid` however it ends."""
        limits, headers = self._site.limits, self._headers
        if not self._site.wire:
            from evalflow.transport.wire import Wire

            self._site.wire = Wire(url)
        async with AsyncExitStack() as held:
            async with self._ledger.waiting():
                await held.enter_async_context(self._health.door)
                await held.enter_async_context(limits.slots)
                await held.enter_async_context(self._ledger.reserve(exchange.estimate))
                await limits.pace(expected := exchange.likely_tokens())
            body, usage, started = _encode(exchange.body()), Usage(), time.perf_counter()
            try:
                with self._health.in_flight():
                    reply = await self._site.wire.post(url, headers, body, self._settings.timeout)
                seconds, raw = time.perf_counter() - started, self._without_keys(reply.text)
                if not 200 <= reply.status < 300:
                    advice = self._settings.key_advice()
                    raise classify(reply.status, reply.headers, raw, advice)
                data = _decode(raw, reply.headers.get("content-type", ""))
                usage = exchange.bill(data)
                value = exchange.read(data, raw)
            except CallError as error:
                raise Failure(Kind.DECLINED, str(error)) from None
            except Failure as failure:
                if failure.kind is Kind.THROTTLED:
                    limits.throttled()
                raise
            finally:
                if usage.tokens:
                    limits.count_tokens(usage.tokens - expected)
                paid.append(usage + Usage(retries=1) if paid else usage)
                self._ledger.accounts[self._account] += paid[-1]
            limits.served()
            self._health.served()
            return value, seconds

    def _without_keys(self, text: str) -> str:
        """A reply may echo the request. Short keys are placeholders, and often ordinary words."""
        for secret in self._secrets:
            if len(secret) >= 16:
                text = text.replace(secret, WITHHELD)
        return text

    def _error(self, url: str, failure: Failure, attempts: int) -> CallError | EndpointError:
        raw = _MASKED_KEY.sub(WITHHELD, redact(failure.raw.strip(), self._secrets))
        cause = redact(failure.cause, self._secrets)
        if failure.kind is not Kind.FATAL:
            cause += f", after {attempts} attempts" if attempts > 1 else ""
            return CallError(f"{cause}: {_clip(raw, _RAW_IN_ROW)}" if raw else cause)
        said = f"{cause}: {_clip(' '.join(raw.split()), _RAW_IN_STOP)}" if raw else cause
        where = redact(public_url(url), self._secrets)
        stop = EndpointError(
            f"{self._account} at {where} failed: {said.rstrip('.')}. {failure.advice}".strip()
        )
        stop.account = self._account
        return stop


def unreadable(kind: Kind, error: ValueError, raw: str) -> Failure:
    why = str(error)
    if isinstance(error, ValidationError):
        problems = [(".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()[:3]]
        why = "; ".join(f"{where}: {what}".removeprefix(": ") for where, what in problems)
    return Failure(kind, f"unreadable reply ({why.rstrip('.')})", raw)


def _encode(body: Any) -> bytes:
    try:
        text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise CallError(f"the request cannot be written as JSON: {error}") from None
    return text.encode(errors="replace")


def _decode(raw: str, content_type: str) -> Any:
    try:
        return from_json(raw.removeprefix("\ufeff"))
    except ValueError:
        is_page = "html" in content_type or raw.lstrip().startswith("<")
        if content_type.startswith("text/plain") and not is_page:
            return raw
        if "event-stream" in content_type or "ndjson" in content_type:
            advice = "Ask for a whole reply: many servers take `stream: false` in the body."
            raise Failure(Kind.FATAL, "the reply is streamed", advice=advice) from None
        advice = "Check the address, and whether a login page or a proxy stands before it."
        cause = f"the reply is {'a web page, ' if is_page else ''}not JSON"
        raise Failure(Kind.GARBLED, cause, raw, advice=advice) from None


def _clip(text: str, length: int) -> str:
    """Keep both ends, since a model's answer follows its reasoning."""
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"

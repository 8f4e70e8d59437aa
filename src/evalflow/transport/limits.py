"""What a call waits for at an endpoint: a free slot, and its turn under a rate."""

import asyncio
import math
import time
from collections import deque

from evalflow.transport.settings import EndpointSettings


class Slots:
    """A semaphore whose size can change. First come, first served."""

    def __init__(self, size: float) -> None:
        self.size = size
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def resize(self, size: float) -> None:
        self.size = size
        self._admit()

    async def __aenter__(self) -> None:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It had just been given a slot.
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._taken -= 1
        self._admit()

    def _admit(self) -> None:
        """Fill every free slot at once, so that none stands idle for turns of the event loop."""
        while self._waiting and self._taken + 1 <= self.size:
            if not (turn := self._waiting.popleft()).cancelled():
                self._taken += 1
                turn.set_result(None)


class Limits:
    """One endpoint's concurrency and rates, shared by all who call it."""

    def __init__(self) -> None:
        self.slots = Slots(0)
        self._concurrency = 0
        self._requests_per_minute = self._tokens_per_minute = math.inf
        self._next_request = self._next_token = 0.0
        self._queue = asyncio.Lock()

    def add_caller(self, settings: EndpointSettings) -> None:
        if settings.concurrency > self._concurrency:
            self._concurrency = settings.concurrency
            self.slots.resize(settings.concurrency)
        requests, tokens = settings.requests_per_minute, settings.tokens_per_minute
        self._requests_per_minute = min(self._requests_per_minute, requests or math.inf)
        self._tokens_per_minute = min(self._tokens_per_minute, tokens or math.inf)

    async def pace(self, tokens: int) -> None:
        """Space calls evenly, since providers enforce a minute's limit over shorter periods."""
        async with self._queue:
            while (wait := max(self._next_request, self._next_token) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            now = time.monotonic()
            self._next_request = now + 60 / self._requests_per_minute
            self._next_token = now
            self.count_tokens(tokens)

    def count_tokens(self, tokens: int) -> None:
        self._next_token += 60 * tokens / self._tokens_per_minute

    # A burst of 429s takes the size straight to what the server admitted, while a stray one is
    # made up for by the next ten answers.
    def throttled(self) -> None:
        self.slots.resize(max(1, self.slots.size - 1))

    def served(self) -> None:
        self.slots.resize(min(self._concurrency, self.slots.size + 0.1))

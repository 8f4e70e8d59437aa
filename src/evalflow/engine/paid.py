"""Results that cost a call: each is paid for once, and saved as it arrives."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from evalflow.engine.archive import Archive
from evalflow.engine.trial import Trial
from evalflow.errors import RunStopped
from evalflow.store import Entry
from evalflow.transport import one_result


@dataclass(frozen=True)
class Purchase[T]:
    """A kind of result: who is paid for it, what the cache lists it under, and its type."""

    account: str
    name: str
    kind: TypeAdapter[T]
    shareable: bool = True


class Paid:
    """`vouch` is told of each account that has been served before under these settings."""

    def __init__(
        self, archive: Archive, accounts: Iterable[str], vouch: Callable[[str], None]
    ) -> None:
        self.archive, self._vouch = archive, vouch
        self._calls: dict[str, asyncio.Task[Any]] = {}
        self._seen: set[int] = set()
        self._stop: RunStopped | None = None
        self.trial = Trial(accounts)
        # By account: the different results asked for, those that an earlier run had, and the
        # attempts to get the others.
        self.wanted: Counter[str] = Counter()
        self.cached: Counter[str] = Counter()
        self.made: Counter[str] = Counter()

    def find[T](self, purchase: Purchase[T], key: str) -> tuple[T, bool] | None:
        """Return the stored result, and whether it was this run that paid for it."""
        found = self.archive.find([key], purchase.kind, purchase.shareable).get(key)
        if (brief := int(key[:15], 16)) not in self._seen:
            self._seen.add(brief)
            self.wanted[purchase.account] += 1
            if found:
                self.cached[purchase.account] += 1
                self._vouch(purchase.account)
        return found

    async def obtain[T](
        self, purchase: Purchase[T], key: str, call: Callable[[], Awaitable[T]]
    ) -> tuple[T, bool]:
        """As `find`, falling back on `call`. What that raises is not stored."""
        if key not in self._calls:
            if found := self.find(purchase, key):
                return found
            self._calls[key] = asyncio.create_task(self._pay(purchase, key, call))
            # The caller may be gone by the time that it fails.
            self._calls[key].add_done_callback(lambda done: done.cancelled() or done.exception())
        # A call outlives a caller who is stopped: it has been paid for.
        return await asyncio.shield(self._calls[key]), True

    async def _pay[T](self, purchase: Purchase[T], key: str, call: Callable[[], Awaitable[T]]) -> T:
        account = purchase.account
        try:
            await self.trial.admit(account)
            if self._stop:
                raise self._stop
            self.made[account] += 1
            with one_result():
                result = await call()
            entry = Entry(key, purchase.name, account, purchase.kind.dump_json(result).decode())
            await self.archive.save(entry, purchase.shareable)
        except RunStopped as stop:
            self._stop = self._stop or stop
            raise
        finally:
            del self._calls[key]
            if not self._stop:
                self.trial.clear(account)
        return result

    async def settle(self, waiting: Callable[[], None]) -> None:
        """Start no more calls, and save those in flight. `waiting` is called if that takes long."""
        self._stop = self._stop or RunStopped("The run is stopping.")
        self.trial.abandon()
        self.archive.flush()
        try:
            if self._calls:
                await asyncio.wait(self._calls.values(), timeout=0.5)
            if self._calls:
                waiting()
            if self._calls:
                await asyncio.wait(self._calls.values())
        finally:
            for call in self._calls.values():
                call.cancel()

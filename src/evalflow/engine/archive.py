"""Results that need not be computed again: where they are looked for, and where they are saved."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from evalflow.errors import RunStopped
from evalflow.store import Cache, CacheError, Entry

# Results gather for this many times as long as the last commit took, so that slow ones are saved
# one by one, and quick ones spend a bounded share of their time on it.
_GATHERING = 8
_MOST_SECONDS_UNSAVED = 5
_MOST_CHARACTERS_UNSAVED = 32_000_000


class Archive:
    """`shared` is the cache of all runs. `own`, in the run's folder, takes what it does not.

    A result is `shareable` if its key holds all that can change it. Any other is reused only by
    the run that made it, and by one that is told to `resume` that.
    """

    def __init__(self, shared: Path | None, own: Path | None, resume: Path | None) -> None:
        self._shared, self.own = Cache(shared) if shared else None, Cache(own)
        self._is_resumed = resume is not None
        self._unread: str | None = None
        # It is copied, so that this run can be resumed alone.
        if resume and resume.exists() and not (own and own.resolve() == resume.resolve()):
            try:
                self.own.absorb(resume)
            except CacheError as error:
                self._unread = f"{resume} cannot be read ({error}), so its work is done again."
        self._unsaved: dict[str, tuple[Entry, bool]] = {}
        self._characters = 0
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None
        # Whether anything was found or saved, which another run would not have to compute.
        self.holds_any = False

    def recover(self, stopped: Path) -> bool:
        """Share what a run had to keep in its folder, and return whether there was any."""
        if self._shared and stopped.exists():
            with suppress(CacheError):
                return self._shared.absorb(stopped, only_strays=True) > 0
        return False

    def find[T](
        self, keys: Sequence[str], kind: TypeAdapter[T], shareable: bool
    ) -> dict[str, tuple[T, bool]]:
        """Return each result that there is, and whether it was this run that made it."""
        found: dict[str, tuple[T, bool]] = {}
        parse = kind.validator.validate_json

        def take(stored: dict[str, tuple[str, bool]]) -> None:
            for key, (value, is_ours) in stored.items():
                if is_ours or shareable or self._is_resumed:
                    try:  # noqa: SIM105
                        found[key] = parse(value), is_ours
                    except ValidationError:  # A damaged entry is as good as none.
                        pass

        take({key: (self._unsaved[key][0].value, True) for key in keys if key in self._unsaved})
        for cache in (self.own, self._shared if shareable else None):
            if cache and len(found) < len(keys):
                take(cache.get([key for key in keys if key not in found]))
        self.holds_any |= bool(found)
        return found

    def keep(self, entries: Sequence[Entry], shareable: bool) -> None:
        """Save results, now or very soon. Work that could be saved nowhere stops the run."""
        for entry in entries:
            self._unsaved[entry.key] = entry, shareable
            self._characters += len(entry.value)
        wait = self._due - time.monotonic()
        if wait <= 0 or self._characters > _MOST_CHARACTERS_UNSAVED:
            self.flush()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(wait, self.flush)
        self._check(shareable)

    async def save(self, entry: Entry, shareable: bool) -> None:
        """As `keep`, but it is saved on return. Those that arrive together share a commit."""
        self._unsaved[entry.key] = entry, shareable
        await asyncio.sleep(0)
        if entry.key in self._unsaved:
            self.flush()
        self._check(shareable)

    def _check(self, shareable: bool) -> None:
        if self.own.fault and not (shareable and self._shared and not self._shared.fault):
            raise RunStopped(
                f"results cannot be saved in {self.own.path}: {self.own.fault}. {self.own.remedy}."
            )

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        # Not the clock's time: one wait for the disk or a lock would leave slow results unsaved.
        began, unsaved = time.thread_time(), self._unsaved.values()
        self._unsaved, self._characters, self._timer = {}, 0, None
        shared = [entry for entry, shareable in unsaved if shareable]
        if shared and self._shared:
            self.holds_any |= self._shared.put(shared) or self.own.put(shared, are_strays=True)
        if own := [entry for entry, shareable in unsaved if not (shareable and self._shared)]:
            self.holds_any |= self.own.put(own)
        wait = min(_GATHERING * (time.thread_time() - began), _MOST_SECONDS_UNSAVED)
        self._due = time.monotonic() + wait

    def close(self) -> None:
        self.flush()
        for cache in filter(None, (self.own, self._shared)):
            cache.close()

    @property
    def faults(self) -> list[str]:
        faults = [self._unread] if self._unread else []
        if (cache := self._shared) and cache.fault:
            faults.append(
                f"The cache {cache.path} cannot be used ({cache.fault}), so it will lack this "
                f"run's results. {cache.remedy}, or set EVALFLOW_CACHE_DIR."
            )
        return faults

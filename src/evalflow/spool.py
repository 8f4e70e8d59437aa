"""A list that keeps its values on disk, so that memory does not grow with them."""

import pickle
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile, gettempdir

from evalflow.errors import EvalflowError

_BYTES_IN_MEMORY = 4 << 20


class Spool[Value]:
    """It is append-only, and safe across threads. Each access gives a fresh copy of the value.

    It costs 8 bytes of memory a value. Its file has no name, and goes when the spool does.
    """

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("q", [0])
        self._at_end = True
        self._lock = threading.Lock()

    def append(self, value: Value) -> int:
        """Keep a value, and return its index."""
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                if not self._at_end:  # Seeking would flush the buffer at every value.
                    self._file.seek(self._offsets[-1])
                self._at_end = False
                self._file.write(content)
                self._at_end = True
            except OSError as error:
                raise _no_room(error) from error
            self._offsets.append(self._offsets[-1] + len(content))
            return len(self) - 1

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> Value:
        with self._lock:
            self._at_end = False
            try:
                self._file.seek(start := self._offsets[index])
                content = self._file.read(self._offsets[index + 1] - start)
            except OSError as error:
                raise _no_room(error) from error
        value: Value = pickle.loads(content)  # Only ever what `append` pickled.
        return value

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(len(self)))


def in_lots[Value](
    values: Iterable[Value], size: Callable[[Value], int], full: int
) -> Iterator[list[Value]]:
    """Yield lists, each of which ends once its values' sizes add up to `full`."""
    lot: list[Value] = []
    total = 0
    for value in values:
        lot.append(value)
        if (total := total + size(value)) >= full:
            yield lot
            lot, total = [], 0
    if lot:
        yield lot


def _no_room(error: OSError) -> EvalflowError:
    return EvalflowError(
        f"a temporary file in {gettempdir()} cannot be written: {error.strerror}. "
        "Free some space, or set TMPDIR to another folder."
    )

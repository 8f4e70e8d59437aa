"""Whether one call of a plugin can affect the next."""

from collections.abc import Iterable

from evalflow.engine.reach.mentions import Mention

# A collection's methods that change it and tell nothing of it, and then all that change it.
_WRITING = frozenset("add append appendleft clear discard extend insert remove update".split())
_CHANGING = _WRITING.union(
    """
    difference_update extendleft intersection_update move_to_end pop popitem popleft reverse rotate
    setdefault sort subtract symmetric_difference_update
    """.split()
)


class State:
    """Variables and attributes go by their names alone, which errs on the safe side."""

    def __init__(self) -> None:
        self._lasting: set[str] = set()
        self._changed: set[str] = set()
        self._read: set[str] = set()

    @property
    def names(self) -> list[str]:
        """A log or a count of calls changes no result, unless it is read too."""
        return sorted(self._lasting & self._changed & self._read)

    def outlive_calls(self, names: Iterable[str]) -> None:
        self._lasting.update(names)

    def note(self, mention: Mention, may_be_a_collection: bool = True) -> bool:
        """Return whether this mention reads the value, rather than only adding to it."""
        methods = mention.chain if may_be_a_collection else []
        is_written = bool(mention.attribute and methods) and methods[0] in _WRITING
        if is_read := not (mention.is_assigned or is_written):
            self._read.add(mention.name)
        if mention.is_assigned or _CHANGING.intersection(methods):
            self._changed.add(mention.name)
        return is_read

    def add(self, name: str) -> None:
        """Record something that is state however it is used."""
        for names in (self._lasting, self._changed, self._read):
            names.add(name)

"""The interface between the engine and the system under test."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, PositiveInt

from evalflow.digests import json_digest
from evalflow.errors import CallError, InputError, NotApplicableError, suggest
from evalflow.settings import Settings
from evalflow.targets.cells import is_blank
from evalflow.text import storable
from evalflow.transport import Usage

# The label under which `Connections` counts a target's calls.
ACCOUNT = "target"

Cells = Mapping[str, Any]


class CommonSettings(Settings):
    """What every kind of target has."""

    # Answers to get for each row.
    repeats: PositiveInt = 1
    # Names the state of the system. Cached answers are reused only under the same one.
    version: str | None = None


class Answer(BaseModel):
    """What the system gave for one row."""

    response: str
    # Chunks with `chunk_text` and perhaps `chunk_id`. None leaves the dataset's context in place.
    context: list[dict[str, str]] | None = None
    seconds: float
    usage: Usage
    # Whether the token limit ended it.
    cut: bool = False


class Target(ABC):
    """Answers rows. Making one makes no call."""

    # Every column that it may read.
    wanted: list[str]
    concurrency: int
    gives_context = False
    priced = False

    def __init__(self, settings: CommonSettings) -> None:
        self.repeats, self.version = settings.repeats, settings.version
        # By a dataset's columns, those that hold the question.
        self._asked: dict[tuple[str, ...], list[str]] = {}

    @property
    def gives(self) -> list[str]:
        """The columns that it adds to a row."""
        extras = {"responses": self.repeats > 1, "context": self.gives_context}
        return ["response", "latency", *(name for name, given in extras.items() if given)]

    @property
    def opaque(self) -> bool:
        """Whether the system may have changed with no change to `fingerprint`."""
        return self.version is None

    @property
    def provenance(self) -> dict[str, str]:
        """What the recipe leaves unsaid about the system, for the run's record."""
        return {}

    @abstractmethod
    def reads(self, columns: Collection[str]) -> list[str]:
        """Return the columns that it reads among these, or raise `InputError` if one is missing."""

    @abstractmethod
    async def answer(self, row: Cells) -> Answer:
        """Answer a row that has a fingerprint, or raise `CallError`."""

    @abstractmethod
    def _identity(self, row: Cells) -> Any:
        """Return the system's settings and what this row sends it."""

    def fingerprint(self, row: Cells) -> str:
        """Digest all that can change the row's answer, as far as can be known.

        Raises `NotApplicableError` if the row asks nothing.
        """
        self._check_asks(row)
        return json_digest([self.version, self._identity(row)], default=str)

    def estimate(self, row: Cells) -> Usage:
        """Return what one answer should take. It makes no call."""
        return Usage(calls=1)

    def cost(self, usage: Usage) -> float | None:
        """Return what an answer costs at today's price, even if it was cached at another."""
        return usage.cost

    def _wanted_among(
        self, columns: Collection[str], problems: list[str], instead_of_query: str | None
    ) -> list[str]:
        """Finish `reads`. Where the query is sent by default, say what could be done instead."""
        if instead_of_query and "query" not in columns:
            problems.append(
                f"target: the data has no column 'query' to send. {suggest('query', columns)} "
                f"Name one in data.columns.query, or {instead_of_query}."
            )
        if problems:
            raise InputError(*problems)
        return [column for column in self.wanted if column in columns]

    def _check_asks(self, row: Cells) -> None:
        if (columns := tuple(row)) not in self._asked:
            read = self.reads(row)
            self._asked[columns] = [column for column in read if column != "context"] or read
        asked = self._asked[columns]
        if asked and all(is_blank(row[column]) for column in asked):
            raise NotApplicableError(f"{asked[0]} is empty")


def as_response(text: str) -> str:
    """No answer is the system's failure. Left unscored as a blank cell is, it would pass gates."""
    if not text.strip():
        raise CallError("the target gave an empty reply")
    return storable(text)

"""A chat model as the system under test."""

from collections.abc import Collection
from typing import Any

from evalflow.errors import InputError
from evalflow.settings import FilePath
from evalflow.targets.base import ACCOUNT, Answer, Cells, CommonSettings, Target, as_response
from evalflow.targets.cells import is_blank
from evalflow.targets.template import Template
from evalflow.transport import ChatSettings, Connections, Message, Usage

_QUERY = Template("{query}", "target")
_QUERY_WITH_CONTEXT = Template("Context:\n{context}\n\nQuestion: {query}", "target")
# For estimates, when no smaller `max_tokens` is set.
_REPLY_TOKENS = 300


class ChatTargetSettings(ChatSettings, CommonSettings):
    """A recipe's `target`, when it has a `model`."""

    # Template files for the user's message and the system's.
    prompt: FilePath | None = None
    system: FilePath | None = None
    # Score a reply that reached the token limit, instead of failing its row.
    keep_cut: bool = False


class ChatTarget(Target):
    """Sends each row as one chat, filled into the prompt files."""

    def __init__(self, settings: ChatTargetSettings, connections: Connections) -> None:
        super().__init__(settings)
        self._settings, self.concurrency = settings, settings.concurrency
        paths = {"system": settings.system, "prompt": settings.prompt}
        self._files = {key: Template.read(p, f"target.{key}") for key, p in paths.items() if p}
        self._named = [column for file in self._files.values() for column in file.columns]
        if settings.prompt and not self._named:
            raise InputError(
                f"target.prompt: {settings.prompt} has no placeholder, so every row would get the "
                "same prompt. Write {query} where the query goes, or give it as target.system."
            )
        by_default = [] if settings.prompt else ["query", "context"]
        self.wanted = list(dict.fromkeys([*self._named, *by_default]))
        self._chat = connections.chat(settings, ACCOUNT)
        self.priced = self._chat.priced
        self._setup = [settings.fingerprint(), settings.keep_cut]

    @property
    def opaque(self) -> bool:
        return False

    @property
    def provenance(self) -> dict[str, str]:
        return {f"{key}_sha256": file.sha256 for key, file in self._files.items()}

    def reads(self, columns: Collection[str]) -> list[str]:
        problems = [problem for file in self._files.values() for problem in file.problems(columns)]
        instead = None if "prompt" in self._files else "give a template as target.prompt"
        return self._wanted_among(columns, problems, instead)

    async def answer(self, row: Cells) -> Answer:
        reply = await self._chat.ask(self._messages(row), str, keep_cut=self._settings.keep_cut)
        response = as_response(reply.value)
        return Answer(response=response, seconds=reply.seconds, usage=reply.usage, cut=reply.cut)

    def estimate(self, row: Cells) -> Usage:
        return self._chat.estimate(self._messages(row), _REPLY_TOKENS)

    def cost(self, usage: Usage) -> float | None:
        if usage.cost is not None and not self._settings.price:
            return usage.cost  # At the list price, which knew of the provider's own cache.
        return self._chat.usage(usage.input_tokens, usage.output_tokens).cost

    def _identity(self, row: Cells) -> Any:
        return [*self._setup, self._messages(row)]

    def _messages(self, row: Cells) -> list[Message]:
        adds_context = "context" not in self._named and not is_blank(row.get("context"))
        prompt = self._files.get("prompt", _QUERY_WITH_CONTEXT if adds_context else _QUERY)
        parts = {"system": self._files.get("system"), "user": prompt}
        return [{"role": role, "content": t.text_for(row)} for role, t in parts.items() if t]

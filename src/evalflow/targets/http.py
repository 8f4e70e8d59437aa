"""An HTTP endpoint as the system under test."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from evalflow.errors import InputError, suggest
from evalflow.redaction import secrets_in
from evalflow.targets.base import ACCOUNT, Answer, Cells, CommonSettings, Target, as_response
from evalflow.targets.cells import as_chunks, is_blank, value_of
from evalflow.targets.template import Template
from evalflow.transport import Connections, EndpointSettings, Url

_STEP = re.compile(r"[^.\[\]]+")


def _check_path(path: str) -> str:
    if not re.fullmatch(r"\.|(\.?[^.\[\]]++|\[(-?\d+|\*)\])+", path):
        raise ValueError("should be a path such as data.answer, choices.0.text or docs.*.text.")
    return path


ReplyPath = Annotated[str, AfterValidator(_check_path)]


class HttpTargetSettings(EndpointSettings, CommonSettings):
    """A recipe's `target`, when it has a `url`."""

    model_config = ConfigDict(serialize_by_alias=True)

    base_url: Url = Field(alias="url", repr=False)
    # The JSON to post, whose strings are templates. By default, the query and any context.
    body: dict[str, JsonValue] | list[JsonValue] | None = None
    response_path: ReplyPath = "response"
    context_path: ReplyPath | None = None

    def secrets(self) -> list[str]:
        in_body = [secret for secret in secrets_in(self.body) if not Template(secret, "").columns]
        return [*super().secrets(), *in_body]


class HttpTarget(Target):
    """Posts each row as JSON, and picks the answer out of the reply."""

    def __init__(self, settings: HttpTargetSettings, connections: Connections) -> None:
        super().__init__(settings)
        self._settings, self.concurrency = settings, settings.concurrency
        self.gives_context = settings.context_path is not None
        self._templates = {
            part: Template(part, where)
            for where, part in _parts(settings.body)
            if isinstance(part, str)
        }
        named = [column for template in self._templates.values() for column in template.columns]
        if settings.body is not None and not named:
            raise InputError(
                "target.body has no placeholder, so every row would get the same call. "
                'Write one in quotes, as in question: "{query}".'
            )
        self.wanted = list(dict.fromkeys(named)) or ["query", "context"]
        self._endpoint = connections.endpoint(settings, ACCOUNT)
        self._setup = [settings.fingerprint(), settings.response_path, settings.context_path]

    def reads(self, columns: Collection[str]) -> list[str]:
        problems = [problem for t in self._templates.values() for problem in t.problems(columns)]
        problems += _unquoted(self._settings.body, columns)
        instead = "shape the request with target.body" if self._settings.body is None else None
        return self._wanted_among(columns, problems, instead)

    async def answer(self, row: Cells) -> Answer:
        reply = await self._endpoint.post("", self._body(row), self._read)
        response, context = reply.value
        return Answer(response=response, context=context, seconds=reply.seconds, usage=reply.usage)

    def _identity(self, row: Cells) -> Any:
        return [*self._setup, self._body(row)]

    def _body(self, row: Cells) -> Any:
        if self._settings.body is None:
            body = {
                name: value_of(row, name) for name in self.wanted if not is_blank(row.get(name))
            }
        else:
            body = self._filled(self._settings.body, row)
        return json.loads(json.dumps(body, default=str))  # Parquet has dates and decimals.

    def _filled(self, shape: Any, row: Cells) -> Any:
        if isinstance(shape, dict):
            return {key: self._filled(inner, row) for key, inner in shape.items()}
        if isinstance(shape, list):
            return [self._filled(inner, row) for inner in shape]
        if not isinstance(shape, str):
            return shape
        template = self._templates[shape]
        if template.is_one_placeholder:
            return value_of(row, template.columns[0])
        return template.text_for(row)

    def _read(self, data: Any) -> tuple[str, list[dict[str, str]] | None]:
        path = self._settings.response_path
        is_bare = isinstance(data, str) and path == "response"
        response = data if is_bare else _follow(data, _STEP.findall(path), "target.response_path")
        if isinstance(response, list | dict):
            kind = "a list" if isinstance(response, list) else "an object"
            raise ValueError(f"target.response_path, '{path}', leads to {kind} and not to text")
        if not isinstance(response, str):
            response = "" if response is None else json.dumps(response)
        context = None
        if self._settings.context_path:
            steps = _STEP.findall(self._settings.context_path)
            context = as_chunks(_follow(data, steps, "target.context_path"))
        return as_response(response), context


def _follow(data: Any, steps: list[str], key: str) -> Any:
    if not steps or data is None:
        return data
    step, *rest = steps
    if isinstance(data, dict) and step in data:
        return _follow(data[step], rest, key)
    if isinstance(data, list) and step == "*":
        return [_follow(item, rest, key) for item in data]
    index = int(step) if re.fullmatch(r"-?\d+", step) else None
    if isinstance(data, list) and index is not None and -len(data) <= index < len(data):
        return _follow(data[index], rest, key)
    hint = suggest(step, data) if isinstance(data, dict) else ""
    raise ValueError(f"it has no '{step}' where {key} expects one. {hint}".strip())


def _parts(shape: Any, where: str = "target.body") -> Iterator[tuple[str, Any]]:
    """Yield every value in a body, with its place."""
    yield where, shape
    if isinstance(shape, dict | list):
        for key, inner in shape.items() if isinstance(shape, dict) else enumerate(shape):
            yield from _parts(inner, f"{where}.{key}")


def _unquoted(body: Any, columns: Collection[str]) -> list[str]:
    """YAML reads a bare `{query}` as a mapping whose one key has no value."""
    return [
        f'{place}: put the placeholder in quotes, as in "{{{next(iter(part))}}}".'
        for place, part in _parts(body)
        if isinstance(part, dict) and list(part.values()) == [None] and next(iter(part)) in columns
    ]

"""A Python function as the system under test."""

import asyncio
import inspect
import os
import time
import traceback
from annotationlib import Format
from collections.abc import Collection, Mapping
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from evalflow.errors import CallError, InputError, describe, suggest
from evalflow.metrics.function import WHOLE_ROW
from evalflow.patience import Overdue, finish_within
from evalflow.redaction import redact, secrets_in
from evalflow.targets.base import Answer, Cells, CommonSettings, Target, as_response
from evalflow.targets.cells import as_chunks, is_blank, value_of
from evalflow.targets.loading import FunctionOrName, load_function, name_of, state_of
from evalflow.threads import in_background
from evalflow.transport import Usage


class FunctionTargetSettings(CommonSettings):
    """A recipe's `target`, when it has a `function`."""

    function: FunctionOrName
    # Constants for parameters that are not columns.
    arguments: dict[str, Any] = {}
    concurrency: PositiveInt = 8
    # Seconds that one call may take.
    timeout: PositiveFloat = 300

    def secrets(self) -> list[str]:
        return list(secrets_in(self.arguments))


class FunctionTarget(Target):
    """Calls a sync or async function with the cells that its parameters name."""

    def __init__(self, settings: FunctionTargetSettings) -> None:
        super().__init__(settings)
        self._settings, self.concurrency = settings, settings.concurrency
        self._function, self._name = load_function(settings.function), name_of(settings.function)
        self._state = state_of(self._function)
        try:
            self._signature = inspect.signature(self._function, annotation_format=Format.FORWARDREF)
        except ValueError:
            raise InputError(f"target.function: {self._name} has no named parameters.") from None
        self.gives_context = self._signature.return_annotation not in (str, "str")
        parameters = self._signature.parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._open = [p for p in named if p.name not in settings.arguments]
        self.wanted = [p.name for p in self._open if p.name != WHOLE_ROW]
        names = [p.name for p in named]
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        if not takes_any and (unknown := [key for key in settings.arguments if key not in names]):
            raise InputError(*(
                f"target.arguments.{key}: {self._name} has no such parameter. {suggest(key, names)}"
                for key in unknown
            ))  # fmt: skip

    def reads(self, columns: Collection[str]) -> list[str]:
        problems = [
            f"target.function: {self._name} takes '{p.name}', but the data has no such column. "
            f"{suggest(p.name, columns)} To read it from another, set data.columns.{p.name}; "
            f"for a constant, set target.arguments.{p.name}."
            for p in self._open
            if p.default is p.empty and p.name != WHOLE_ROW and p.name not in columns
        ]
        if problems:
            raise InputError(*problems)
        if any(p.name == WHOLE_ROW for p in self._open):
            return list(columns)
        if not (read := [name for name in self.wanted if name in columns]):
            raise InputError(
                f"target.function: no parameter of {self._name} is named after a column, so "
                f"every row would get the same call. The columns are {', '.join(columns)}."
            )
        return read

    async def answer(self, row: Cells) -> Answer:
        ended = await finish_within(self._call(self._arguments(row)), self._settings.timeout)
        if isinstance(ended, Answer):
            return ended
        if isinstance(ended, Overdue):
            raise CallError(f"no answer within target.timeout ({self._settings.timeout:g} s)")
        raise ended if isinstance(ended, CallError) else CallError(describe(ended))

    def _identity(self, row: Cells) -> Any:
        return [self._name, self._state, self._settings.arguments, self._arguments(row)]

    def _arguments(self, row: Cells) -> dict[str, Any]:
        """A blank cell leaves a parameter's default in force."""
        return {
            p.name: deepcopy(dict(row)) if p.name == WHOLE_ROW else value_of(row, p.name)
            for p in self._open
            if p.default is p.empty or p.name == WHOLE_ROW or not is_blank(row.get(p.name))
        }

    async def _call(self, cells: dict[str, Any]) -> Answer | CallError:
        given = deepcopy(self._settings.arguments) | cells
        parameters = self._signature.parameters.values()
        leading = [given.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        call, started = partial(self._function, *leading, **given), time.perf_counter()
        try:
            if inspect.iscoroutinefunction(self._function):
                returned = await call()
                seconds = time.perf_counter() - started
            else:
                returned, seconds = await asyncio.wrap_future(in_background(partial(_timed, call)))
            if inspect.isawaitable(returned):
                returned, seconds = await returned, time.perf_counter() - started
            return _answer(returned, seconds)
        except Overdue:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return CallError(redact(_described(error), self._secrets))

    @cached_property
    def _secrets(self) -> list[str]:
        """The function makes its own calls, and their errors may quote its own keys."""
        variables = {name: value for name, value in os.environ.items() if name != "PWD"}
        return [*self._settings.secrets(), *secrets_in(variables)]


def _timed(call: partial[Any]) -> tuple[Any, float]:
    """Timed on its own thread, so that a busy event loop adds nothing."""
    started = time.perf_counter()
    try:
        return call(), time.perf_counter() - started
    except BaseException as error:  # Some lose their traceback on the way to the loop.
        raise CallError(_described(error)) from error


def _answer(returned: Any, seconds: float) -> Answer:
    get = returned.get if isinstance(returned, Mapping) else partial(getattr, returned)
    response = returned if isinstance(returned, str) else get("response", None)
    if not isinstance(response, str):
        raise CallError(
            f"the function returned {returned!r:.200}; return text, or a dict or object whose "
            "'response' is text"
        )
    context = get("context", None)
    return Answer(
        response=as_response(response),
        context=None if context is None else as_chunks(context),
        seconds=seconds,
        usage=Usage(calls=1),
    )


def _described(error: BaseException) -> str:
    """Name the line of the user's function that failed, since no traceback is kept."""
    if isinstance(error, CallError):
        return str(error)
    ours = str(Path(__file__).parents[1])
    frames = [f for f in traceback.extract_tb(error.__traceback__) if ours not in f.filename]
    where = "".join(f" ({Path(f.filename).name}, line {f.lineno})" for f in frames[:1])
    return f"the function raised {describe(error)}{where}"

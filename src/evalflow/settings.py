"""The base of every settings model, and validation that finds all problems in one pass."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails

from evalflow.errors import suggest

Location = tuple[int | str, ...]

_KINDS = {str: "text", list: "a list", dict: "a mapping", type(None): "null"}


class Settings(BaseModel):
    """Part of a recipe: typed, frozen, and with no unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,  # It may be a key.
    )


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise ValueError("a name is up to 64 letters, digits, '_' or '-'.")
    return name


Name = Annotated[str, AfterValidator(_check_name)]
"""The name of a dataset or metric, which also names files and MLflow keys."""

Share = Annotated[float, Field(ge=0, le=1)]

FilePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]
"""A path, made absolute so that the saved recipe runs again from any folder."""


def salvage[M: BaseModel](model: type[M], data: Mapping[str, Any], problems: list[str]) -> M | None:
    """Validate `data`, adding what is wrong to `problems` and leaving those parts out.

    What remains can be checked further, so that a misspelt key does not hide a missing column.
    """
    remaining = _copied(dict(data))
    report = True
    while True:
        try:
            return model.model_validate(remaining)
        except ValidationError as error:
            if report:
                problems += [explain(model, detail) for detail in error.errors()]
            report = False  # Later errors only follow from what was left out.
            if not _discard(remaining, error.errors()[0]["loc"]):
                return None


def validated[M: BaseModel](model: type[M], data: Any, hints: Mapping[str, str]) -> M:
    """Validate one member of a union, whose errors only it can explain.

    `hints` says what to do about these keys, if they are unknown or missing.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details: list[InitErrorDetails] = []
        for detail in error.errors():
            at, is_about_key = detail["loc"], detail["type"] in ("extra_forbidden", "missing")
            said = (is_about_key and hints.get(dotted(at))) or _advice(model, detail)
            details.append(
                {"type": "value_error", "loc": at, "input": None, "ctx": {"error": said}}
            )
        raise ValidationError.from_exception_data(model.__name__, details) from None


def explain(model: type[BaseModel], detail: ErrorDetails, prefix: Location = ()) -> str:
    """Turn one of pydantic's errors into a line that says where it is and what to do."""
    where = ".".join(str(part) for part in (*prefix, *detail["loc"]) if part != "[key]")
    return f"{where}: {_advice(model, detail)}"


def keys_of(model: type[BaseModel]) -> list[str]:
    """Return its keys as a recipe spells them."""
    return [field.alias or name for name, field in model.model_fields.items()]


def leaves(value: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    """Yield each value in nested mappings that is not itself one, with its keys."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, (*at, key))
    else:
        yield at, value


def dotted(at: Location) -> str:
    return ".".join(map(str, at))


def _advice(model: type[BaseModel], detail: ErrorDetails) -> str:
    location = detail["loc"]
    if detail["type"] == "extra_forbidden":
        return f"unknown key. {suggest(location[-1], _keys_at(model, location[:-1]))}"
    if detail["type"] == "missing":
        return "this key is required."
    if detail["type"] == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    expected = "Input should be a mapping" if detail["type"] == "model_type" else detail["msg"]
    expected = expected.partition(", unable to")[0]
    return f"{expected.replace('Input should', 'should')}{_instead(detail)}."


def _instead(detail: ErrorDetails) -> str:
    """Say what was given. Only a short number is quoted: anything else may be a secret."""
    given = detail["input"]
    if isinstance(given, int | float) and len(str(given)) <= 5:
        return f", not {given}"
    kind = _KINDS.get(type(given))
    return f", not {kind}" if kind and detail["type"].endswith("_type") else ""


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        if field := model.model_fields.get(str(part)):
            model = next(_models_in(field.annotation), model)
    return keys_of(model)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _copied(data: Any) -> Any:
    """Copy the mappings only: a value may be a user's live object."""
    return {key: _copied(inner) for key, inner in data.items()} if isinstance(data, dict) else data


def _discard(data: Any, location: Location) -> bool:
    """Delete the deepest entry along `location` that exists."""
    if not location or not isinstance(data, dict) or location[0] not in data:
        return False
    if not _discard(data[location[0]], location[1:]):
        del data[location[0]]
    return True

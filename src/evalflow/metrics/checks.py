"""Exact checks on a response: its text, the patterns it matches and the JSON it holds."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NoReturn, get_args

import jsonschema_rs
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from evalflow.inference import Models
from evalflow.metrics.base import ModelMetric, Request
from evalflow.metrics.expressions import compiled, too_slow
from evalflow.metrics.lists import Texts, as_list
from evalflow.metrics.results import NotApplicable, Score, percent

Kind = Literal["equals", "contains", "excludes", "regex", "json_schema"]

_KINDS: tuple[Kind, ...] = get_args(Kind)
_SECONDS_A_SEARCH = 1


def _as_json_text(value: Any) -> Any:
    """A JSONL or Parquet file may hold JSON as a structure, where a CSV holds its text."""
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value


def _valid_schema(schema: Any) -> Any:
    if not isinstance(schema, str | dict):
        return schema
    try:
        parsed = json.loads(schema) if isinstance(schema, str) else schema
        if isinstance(parsed, dict):
            _validator(_as_json_text(parsed))
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error}). Give the schema itself, not a path.") from None
    except jsonschema_rs.ValidationError as error:
        raise ValueError(f"not a usable JSON Schema: {_described(error)}.") from None
    return parsed


_Pattern = Annotated[str, AfterValidator(lambda given: compiled(given).pattern)]


class ChecksRequest(Request):
    # None lets a blank cell through: an empty response fails its checks.
    response: Annotated[str | None, BeforeValidator(_as_json_text)]
    equals: str | None = None
    contains: Texts = Field(default_factory=list)
    excludes: Texts = Field(default_factory=list)
    # Not `Texts`, which would take the character class [1,2] for a list.
    regex: Annotated[list[_Pattern], BeforeValidator(as_list)] = Field(default_factory=list)
    json_schema: Annotated[dict[str, Any] | None, BeforeValidator(_valid_schema)] = None
    ignore_case: bool = False


class FailedCheck(BaseModel):
    """`value` is the text, pattern or schema that was given for the check."""

    check: Kind
    value: str
    reason: str


class ChecksResult(Score):
    total: int
    failed: list[FailedCheck]


class Checks(ModelMetric[ChecksRequest]):
    """The share of exact checks that the response passes."""

    request = ChecksRequest
    result = ChecksResult
    column_settings = needs_one_of = _KINDS
    batch_size = 256

    def score(
        self, requests: Sequence[ChecksRequest], models: Models
    ) -> list[ChecksResult | NotApplicable]:
        return [_result(request) for request in requests]


def _checks(request: ChecksRequest) -> list[tuple[Kind, str]]:
    checks = []
    for kind in _KINDS:
        given = getattr(request, kind)
        if isinstance(given, list):
            # Every text contains the empty string, so that checks nothing.
            checks += [(kind, value) for value in given if value]
        elif given not in (None, ""):
            checks.append((kind, _as_json_text(given)))
    return list(dict.fromkeys(checks))


def _result(request: ChecksRequest) -> ChecksResult | NotApplicable:
    if not (checks := _checks(request)):
        return NotApplicable(f"there is nothing to check: give one of {', '.join(_KINDS)}")
    response = (request.response or "").strip()
    failed = [
        FailedCheck(check=kind, value=value, reason=reason)
        for kind, value in checks
        if (reason := _fault(kind, value, response, request.ignore_case))
    ]
    score = percent(1 - len(failed) / len(checks))
    return ChecksResult(score=score, total=len(checks), failed=failed)


def _fault(kind: Kind, value: str, response: str, ignore_case: bool) -> str | None:
    """Return why the response fails this check, if it does."""
    if not response:
        return "the response is empty"
    fold = str.casefold if ignore_case else str
    match kind:
        case "equals":
            return None if fold(value.strip()) == fold(response) else "the response differs"
        case "contains":
            return None if fold(value) in fold(response) else "the response lacks it"
        case "excludes":
            return "the response has it" if fold(value) in fold(response) else None
        case "regex":
            return None if _matches(value, response, ignore_case) else "nothing matches it"
        case "json_schema":
            return _schema_fault(value, response)


def _matches(pattern: str, response: str, ignore_case: bool) -> bool:
    try:
        return bool(compiled(pattern, ignore_case).search(response, timeout=_SECONDS_A_SEARCH))
    except TimeoutError:
        raise too_slow(pattern, _SECONDS_A_SEARCH) from None


def _schema_fault(schema: str, response: str) -> str | None:
    try:
        document = json.loads(response, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        return f"the response is not JSON: {error}"
    first = next(_validator(schema).iter_errors(document), None)
    return _described(first) if first else None


@lru_cache
def _validator(schema: str) -> jsonschema_rs.Validator:
    # Left to itself the library would follow a $ref to any file or URL.
    return jsonschema_rs.validator_for(schema, validate_formats=True, retriever=_refuse_to_fetch)


def _described(error: jsonschema_rs.ValidationError) -> str:
    where = ".".join(map(str, error.instance_path))
    return f"at {where}, {error.message}" if where else error.message


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError("a $ref is never fetched, so copy what it names into $defs")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")

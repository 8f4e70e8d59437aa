"""Ask a model for a pydantic object, and find one in what it wrote."""

import json
import re
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError

# The keywords that strict mode accepts. Pydantic enforces the others when the reply is read.
_KEPT = frozenset(
    "$ref type enum description pattern minimum maximum exclusiveMinimum exclusiveMaximum "
    "multipleOf minItems maxItems".split()
)
_REASONING = re.compile(
    r"\s*<(think|thinking|thought|reasoning)>.*?(</\1>|\Z)\s*"
    r"|\s*\[THINK\].*?(\[/THINK\]|\Z)\s*"
    # Some chat templates open the tag themselves, so that the reply only closes it.
    r"|(?:(?!<think>).)*?</think>[ \t]*(\n\s*|(?=\{)|\Z)",
    re.DOTALL,
)
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder(strict=False)  # Models put line breaks inside strings.


@lru_cache(maxsize=256)
def response_format(model: type[BaseModel]) -> dict[str, Any]:
    schema = _strict(model.model_json_schema())
    name = re.sub(r"[^A-Za-z0-9_-]", "_", model.__name__)[:64]
    described = {"name": name, "strict": _is_closed(schema), "schema": schema}
    return {"type": "json_schema", "json_schema": described}


@lru_cache(maxsize=256)
def instruction(model: type[BaseModel]) -> str:
    """Many servers ignore `response_format`, or enforce it without showing it to the model."""
    schema = response_format(model)["json_schema"]["schema"]
    written = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return f"Reply with one JSON object and nothing else. It must fit this JSON schema:\n{written}"


def without_reasoning(text: str) -> str:
    found = _REASONING.match(text)
    return text[found.end() :] if found else text


def parse[M: BaseModel](text: str, model: type[M]) -> M:
    """Return the object that a reply ends with, or the only one that it holds."""
    objects = _objects(text)
    if not objects or objects[0][1] != text.strip():  # Bare JSON may quote a closing tag.
        objects = _objects(text := without_reasoning(text))
    if not objects:
        raise ValueError("it holds no JSON object")
    last, written = objects[-1]
    # Earlier objects are drafts, or quotations of the text being judged.
    if text.rstrip().removesuffix("```").rstrip().endswith(written):
        return _validate(last, model)
    fitting = [data for data, _ in objects if _fits(data, model)] or [last]
    if any(data != fitting[0] for data in fitting):
        raise ValueError("it holds several answers")
    return _validate(fitting[0], model)


def _objects(text: str) -> list[tuple[Any, str]]:
    """Return each outermost JSON object, and its text."""
    objects, position = [], 0
    while found := _OBJECT_START.search(text, position):
        try:
            data, position = _DECODER.raw_decode(text, found.start())
            objects.append((data, text[found.start() : position]))
        except json.JSONDecodeError as error:
            position = max(error.pos, found.start() + 1)
        except RecursionError:
            raise ValueError("its JSON is nested too deeply") from None
    return objects


def _validate[M: BaseModel](data: Any, model: type[M]) -> M:
    return model.model_validate_json(json.dumps(data, allow_nan=False))


def _fits(data: Any, model: type[BaseModel]) -> bool:
    try:
        _validate(data, model)
    except ValidationError:
        return False
    return True


def _strict(node: dict[str, Any]) -> dict[str, Any]:
    """Require every property and forbid others, as OpenAI's strict mode demands."""
    if "$ref" in node and "description" in node:  # A reference may have no keyword beside it.
        node = dict(node)
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    strict = {keyword: node[keyword] for keyword in node if keyword in _KEPT}
    if "const" in node:
        strict["enum"] = [node["const"]]
    if choices := node.get("anyOf") or node.get("oneOf"):
        strict["anyOf"] = [_strict(choice) for choice in choices]
    for keyword in ("items", "additionalProperties"):
        if isinstance(node.get(keyword), dict):
            strict[keyword] = _strict(node[keyword])
    for keyword in ("properties", "$defs"):
        if keyword in node:
            strict[keyword] = {name: _strict(part) for name, part in node[keyword].items()}
    if "properties" in node:
        strict |= {"required": list(node["properties"]), "additionalProperties": False}
    return strict


def _is_closed(node: dict[str, Any]) -> bool:
    """Strict mode cannot express a mapping with any keys, a tuple, or a value of any type."""
    parts = [*node.get("anyOf", ()), *node.get("properties", {}).values()]
    parts += node.get("$defs", {}).values()
    if node.get("type") == "array":
        parts.append(node.get("items", {}))
    is_mapping = node.get("type") == "object" and "properties" not in node
    is_typed = bool(node.keys() & {"type", "$ref", "anyOf"})
    return is_typed and not is_mapping and all(map(_is_closed, parts))

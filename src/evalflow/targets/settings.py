"""A recipe's `target`: which kind it is, and making it."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, PlainValidator, SerializeAsAny

from evalflow.settings import keys_of, validated
from evalflow.targets.base import Target
from evalflow.targets.chat import ChatTarget, ChatTargetSettings
from evalflow.targets.function import FunctionTarget, FunctionTargetSettings
from evalflow.targets.http import HttpTarget, HttpTargetSettings
from evalflow.transport import Connections

# Each kind, by the key that only it has.
_KINDS: dict[str, type[BaseModel]] = {
    "model": ChatTargetSettings,
    "url": HttpTargetSettings,
    "function": FunctionTargetSettings,
}


def _owners(key: str) -> list[str]:
    """Return the kinds that take this key."""
    return [kind for kind, model in _KINDS.items() if key in keys_of(model)]


def _of_its_kind(given: Any) -> Any:
    """Pydantic's own unions would report each fault once for every kind."""
    if isinstance(given, tuple(_KINDS.values())):
        return given
    if not isinstance(given, Mapping):
        raise ValueError("should be a mapping with a model, a url or a function.")
    kinds = [kind for kind in _KINDS if given.get(kind) is not None]
    if not kinds:
        near = [
            (key, kind) for key in given for kind in get_close_matches(str(key), _KINDS, 1, 0.7)
        ]
        hint = "".join(f" Did you mean '{kind}' by '{key}'?" for key, kind in near if key != kind)
        if not hint and given.keys() & {"model", "base_url"}:  # As a chat preset leaves it.
            hint = " Name the model, as in target.model=NAME."
        raise ValueError(f"needs a model (for chat), a url (for HTTP) or a function.{hint}")
    if len(kinds) > 1:
        hint = " A chat model's address is base_url." if kinds == ["model", "url"] else ""
        raise ValueError(f"has both {kinds[0]} and {kinds[1]}. Keep one.{hint}")
    [kind] = kinds
    foreign = {key: _owners(key) for key in given if _owners(key) and kind not in _owners(key)}
    hints = {
        key: f"only a target with a {' or a '.join(owners)} takes this key."
        for key, owners in foreign.items()
    }
    # Null drops another kind's key, so that overrides can turn one kind into another.
    kept = {key: value for key, value in given.items() if value is not None or key not in foreign}
    return validated(_KINDS[kind], kept, hints)


TargetSettings = Annotated[
    ChatTargetSettings | HttpTargetSettings | FunctionTargetSettings,
    PlainValidator(_of_its_kind),
    SerializeAsAny(),
]


def make_target(settings: TargetSettings, connections: Connections) -> Target:
    """Read the prompt files or import the function, raising `InputError` if that fails."""
    if isinstance(settings, ChatTargetSettings):
        return ChatTarget(settings, connections)
    if isinstance(settings, HttpTargetSettings):
        return HttpTarget(settings, connections)
    return FunctionTarget(settings)

"""Write a recipe that runs again, with its keys still read from the environment."""

import re
from collections.abc import Mapping
from typing import Any

import yaml
from omegaconf._utils import get_omega_conf_dumper

from evalflow.recipe.schema import Recipe
from evalflow.recipe.text import as_file
from evalflow.redaction import WITHHELD, public_recipe
from evalflow.settings import Location, leaves

_ONLY_FROM_VARIABLES = re.compile(r"(?:[^$]|\$\{oc\.env:\w+(?:, ?null)?\})+")


def references(written: Mapping[str, Any], resolved: Mapping[str, Any]) -> dict[Location, str]:
    """Find each secret that is written harmlessly, as in `Bearer ${oc.env:TOKEN}`."""
    raw, safe, actual, shown = (
        {at: value for at, value in leaves(config) if isinstance(value, str)}
        for config in (written, public_recipe(written), resolved, public_recipe(resolved))
    )
    return {
        at: text
        for at, text in raw.items()
        if actual.get(at) != shown.get(at)
        and text == safe.get(at) != actual.get(at)
        and _ONLY_FROM_VARIABLES.fullmatch(text)
    }


def recipe_yaml(public: dict[str, Any], recipe: Recipe) -> str:
    """Write the recipe's public values as YAML that composes back to the same recipe."""
    content = as_file(public)
    entries = content.get("metrics", {}).values()
    judges = [entry.get("judge") for entry in entries]
    for endpoint in filter(None, [content.get("judge"), content.get("target"), *judges]):
        # Left unsaid, a key is looked for where it is for any other recipe.
        for key in ("api_key", "api_key_env"):
            if endpoint.get(key) in (None, WITHHELD):
                endpoint.pop(key, None)
    for (*parents, last), text in recipe.references.items():
        holder: Any = content
        for parent in parents:
            holder = holder.get(parent) or {}
        holder[last] = text
    return yaml.dump(content, Dumper=get_omega_conf_dumper(), allow_unicode=True, sort_keys=False)

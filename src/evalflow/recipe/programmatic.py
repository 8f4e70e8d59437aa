"""Compose from Python values, by the command line's rules."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import SecretStr

from evalflow.datasets import DatasetSettings
from evalflow.errors import InputError, suggest
from evalflow.recipe.command_line import CommandLine
from evalflow.recipe.files import config_folders
from evalflow.recipe.job import Job, composition_errors, make_job
from evalflow.recipe.layer import COLLECTIONS, is_choice
from evalflow.recipe.loader import ROOT, RecipeLoader
from evalflow.recipe.schema import Recipe
from evalflow.recipe.text import literal
from evalflow.settings import salvage
from evalflow.targets import name_of


def compose(recipe: str | None, given: Mapping[str, Any]) -> Job:
    """Put `given` on top of a recipe. The caller may be a Hydra application of its own."""
    typed = CommandLine(recipe, resume=given.get("resume") and str(given["resume"]))
    folders = config_folders()
    given, function = _without_function(given)
    with composition_errors():
        for key, value in _as_config(given).items():
            if key in (*COLLECTIONS, "data") or is_choice(key, value):
                typed.replacing.choose(key, value)
            elif key in DatasetSettings.model_fields:
                typed.replacing.merge({"data": {key: value}})
            elif key in Recipe.model_fields:
                typed.replacing.merge({key: value})
            else:
                known = [*Recipe.model_fields, *DatasetSettings.model_fields]
                typed.problems.append(f"{key}: unknown key. {suggest(key, known)}")
        config = RecipeLoader(folders).compose_job(ROOT, typed, [])
    job = make_job(config, folders)
    if function is not None:
        job.config["target"]["function"] = function
    return job


def compose_judge(judge: str | Mapping[str, Any]) -> Recipe:
    """Return a recipe that says nothing but which judge to use."""
    job = compose(None, {"judge": judge, "datasets": []})
    problems = list(job.problems)
    recipe = salvage(Recipe, {"judge": job.config["judge"]}, problems)
    if problems or recipe is None:
        raise InputError(*problems)
    return recipe


def _without_function(given: Mapping[str, Any]) -> tuple[Mapping[str, Any], Any]:
    """A config holds no function, so its name stands in. It replaces the recipe's target."""
    target = given.get("target")
    target = {"function": target} if callable(target) else target
    if not isinstance(target, Mapping) or not callable(target.get("function")):
        return given, None
    function = target["function"]
    return {**given, "target": {**target, "name": "none", "function": name_of(function)}}, function


def _as_config(value: Any) -> Any:
    """Python has its own ways to build a string, so `${...}` in one is text."""
    if isinstance(value, Mapping):
        return {key: _as_config(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_config(inner) for inner in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    return literal(os.fspath(value)) if isinstance(value, str | os.PathLike) else value

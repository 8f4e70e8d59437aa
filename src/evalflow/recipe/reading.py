"""Read one YAML file: a recipe, or an option of a group."""

from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf._utils import get_yaml_loader
from omegaconf.errors import GrammarParseError, OmegaConfBaseException

from evalflow.errors import InputError

_TAG = "tag:yaml.org,2002:"
# Under these keys a number is an endpoint's to read, and must reach it as a number.
_SENT_AS_JSON = ("body", "options")


class _Loader(get_yaml_loader()):  # type: ignore[misc]
    def construct_document(self, node: yaml.Node) -> Any:
        self._keep_digits(node, set())
        return super().construct_document(node)

    def _keep_digits(self, node: yaml.Node, seen: set[yaml.Node]) -> None:
        """Keep `version: 1.10` as written. As a number, it would share the cache of 1.1."""
        if not isinstance(node, yaml.MappingNode) or node in seen:
            return
        seen.add(node)
        for key, value in node.value:
            if value.tag in (f"{_TAG}int", f"{_TAG}float") and key.value in ("model", "version"):
                number = self.yaml_constructors[value.tag](self, value)
                value.tag = value.tag if str(number) == value.value else f"{_TAG}str"
            elif key.value not in _SENT_AS_JSON:
                self._keep_digits(value, seen)


def read_yaml(path: Path) -> dict[Any, Any]:
    """Read YAML as OmegaConf does, but with no look yet at what `${` starts."""
    try:
        with path.open(encoding="utf-8") as stream:  # Errors in a stream quote none of its text.
            content = yaml.load(stream, _Loader) or {}
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (yaml.YAMLError, OSError) as error:
        raise _invalid(path, error) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and their values, as in 'metrics: rag'.")
    return content


def take_defaults(content: dict[Any, Any], path: Path) -> list[Any]:
    defaults = content.pop("defaults", None) or []
    if not isinstance(defaults, list):
        raise InputError(f"{path}: defaults must be a list, such as 'defaults: [{defaults}]'.")
    return defaults


def checked(content: dict[Any, Any], path: Path) -> dict[Any, Any]:
    """Return the content, unless it has a value that no config can hold."""
    try:
        OmegaConf.create(content)
    except GrammarParseError as error:  # Its own message quotes the value, which may be a key.
        problem = f"{path}: {error.full_key} has a malformed interpolation."
        raise InputError(problem + " Write \\${ for a literal ${.") from None
    except OmegaConfBaseException as error:
        raise _invalid(path, error) from error
    return content


def _invalid(path: Path, error: Exception) -> InputError:
    said = " ".join(str(error).replace(f'in "{path}",', "at").split())
    return InputError(f"{path} is not a valid recipe: {said}")

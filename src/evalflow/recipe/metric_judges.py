"""Write out in full the judge of each metric that has its own."""

from collections.abc import Callable
from typing import Any

from omegaconf import DictConfig, OmegaConf

from evalflow.errors import suggest
from evalflow.recipe.command_line import CommandLine
from evalflow.recipe.plain import merged, section
from evalflow.recipe.presets import CHOSEN
from evalflow.redaction import WITHHELD, public_url

Judge = dict[str, Any]
_KEYS = ("api_key", "api_key_env")


def complete_metric_judges(
    config: DictConfig, typed: CommandLine, offered: list[str], read: Callable[[str], Judge]
) -> list[str]:
    """`read` gives the settings of a judge on offer. Return a note if any judge was set aside."""
    runs_choice, replaced = config.hydra.runtime.choices.get("judge"), []
    for name, entry in section(config, "metrics").items():
        if not isinstance(entry, dict) or "judge" not in entry:
            continue
        own = _own(entry)
        if "judge" in typed.replacing.choices:
            written, own = own, _own(typed.metric_entry(name))
            if not own and written.get("name", runs_choice) != runs_choice:
                replaced.append(str(name))
        entry = {key: value for key, value in entry.items() if key not in ("judge", CHOSEN)}
        if own:
            choice = str(own.pop("name", runs_choice))
            if choice == runs_choice:
                entry["judge"] = _on_top(own, section(config, "judge"), config)
            elif choice in offered:
                entry["judge"] = _on_top(own, read(choice), config)
            else:
                problem = f"there is no option named '{choice}'. {suggest(choice, offered)}"
                typed.problems.append(f"metrics.{name}.judge: {problem}")
        config.metrics[name] = entry
    note = f"judge={runs_choice} also replaces the recipe's own judge for {', '.join(replaced)}."
    return [note] if replaced else []


def _own(entry: dict[str, Any]) -> Judge:
    return merged(*entry.get(CHOSEN, ()), entry.get("judge") or {})


def _on_top(own: Judge, base: Judge, config: DictConfig) -> Judge:
    """Inherit no key or header from another endpoint, and no price from another model."""

    def differs(key: str) -> bool:
        if key not in own:
            return False
        mine, theirs = (_resolved(judge.get(key), config) for judge in (own, base))
        # A preset whose address is not set yet has its key for whichever address is given.
        return theirs is not None and str(mine).rstrip("/") != theirs.rstrip("/")

    foreign: set[str] = set()
    if differs("base_url"):
        foreign |= {*_KEYS, "headers", "price"}
    elif "base_url" in own and own["base_url"] == _resolved(base.get("base_url"), config):
        own = own | {"base_url": WITHHELD}  # As saved, with no password. Merging skips this mark.
    if differs("model"):
        foreign.add("price")
    if any(own.get(key) not in (None, WITHHELD) for key in _KEYS):
        foreign |= {*_KEYS}
    if "options" in own:
        foreign.add("options")
    inherited = {key: value for key, value in base.items() if key not in foreign}
    return merged(inherited, own)


def _resolved(value: Any, config: DictConfig) -> str | None:
    node = OmegaConf.create({"value": str(value)}, parent=config)
    found = OmegaConf.select(node, "value", throw_on_resolution_failure=False)
    return None if found is None else public_url(str(found))

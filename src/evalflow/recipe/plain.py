"""Configs as plain values, with their interpolations unresolved."""

from typing import Any

from omegaconf import DictConfig, OmegaConf


def plain(config: Any) -> Any:
    return OmegaConf.to_container(config)


def merged(*mappings: Any) -> dict[str, Any]:
    """Merge as Hydra does: mappings key by key, and anything else whole."""
    return dict(plain(OmegaConf.merge({}, *mappings)))


def written(config: DictConfig, key: str) -> Any:
    """Return a copy of one key's value, or None."""
    value = dict(config.items_ex(resolve=False, keys=[key])).get(key)
    return plain(value) if OmegaConf.is_config(value) else value


def section(config: DictConfig, key: str) -> dict[str, Any]:
    """Return a copy of a mapping at the top level, or an empty one."""
    return found if isinstance(found := written(config, key), dict) else {}

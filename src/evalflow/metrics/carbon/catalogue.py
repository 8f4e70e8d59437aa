"""Find an instance type or a region by name, among a user's own rows and the shipped ones."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from evalflow.errors import suggest
from evalflow.metrics.carbon.rows import Instance, Region, figures, lookup_key

type _Index[Row] = dict[tuple[str, str], Row]


def check_provider(provider: str, own: Iterable[Instance | Region]) -> None:
    known = [*figures()["pue"], *(row.provider for row in own)]
    if lookup_key(provider) not in map(lookup_key, known):
        raise ValueError(f"unknown provider '{provider}'. {suggest(provider, known)}")


def find_instance(provider: str, name: str, own: Sequence[Instance]) -> Instance:
    return _find(provider, name, own, _instances(), "instances")


def find_region(provider: str, name: str, own: Sequence[Region]) -> Region:
    return _find(provider, name, own, _regions(), "regions")


def _find[Row: (Instance, Region)](
    provider: str, name: str, own: Sequence[Row], shipped: _Index[Row], setting: str
) -> Row:
    wanted = lookup_key(provider), lookup_key(name)
    if found := (own and _indexed(own).get(wanted)) or shipped.get(wanted):
        return found
    rows = shipped | _indexed(own)
    names = {key: row.name for (owner, key), row in rows.items() if owner == wanted[0]}
    hints = [f"It is one of {row.provider}'s." for (_, k), row in rows.items() if k == wanted[1]]
    if nearest := get_close_matches(wanted[1], names, n=3, cutoff=0):
        hints.append(f"Nearest: {', '.join(names[key] for key in nearest)}.")
    hints.append(f"To add it, give a row under the metric's '{setting}'.")
    raise ValueError(f"'{name}' is not among the known {setting} of {provider}. {' '.join(hints)}")


def _indexed[Row: (Instance, Region)](rows: Iterable[Row]) -> _Index[Row]:
    return {(lookup_key(row.provider), lookup_key(row.name)): row for row in rows}


@cache
def _regions() -> _Index[Region]:
    return _indexed(
        Region(provider=provider, region=name, kg_co2e_per_kwh=factor, pue=pue)
        for provider, pue in figures()["pue"].items()
        for name, factor in figures()["regions"][provider].items()
    )


@cache
def _instances() -> _Index[Instance]:
    lines = (files(__package__) / "families.csv").read_text("utf-8").splitlines()
    families = csv.DictReader(line for line in lines if not line.startswith("#"))
    return _indexed(instance for family in families for instance in _sizes(family))


def _sizes(family: dict[str, str]) -> Iterator[Instance]:
    for size, vcpus, gpus in re.findall(r"(\w+)(?:=(\d+))?(?:\*(\d+))?", family["sizes"]):
        yield Instance.model_validate(
            {
                "provider": family["provider"],
                "instance_type": family["name"].format(size),
                "vcpus": vcpus or _vcpus_in(size),
                "cpu": family["cpu"],
                "gpus": gpus or int(bool(family["gpu"])),
                "gpu": family["gpu"] or None,
                "host_vcpus": family["host_vcpus"],
                "host_embodied_kg": family["host_kg"],
            }
        )


def _vcpus_in(size: str) -> int:
    """Azure and GCP name a size by its vCPUs; AWS counts them in fours."""
    if size.isdigit():
        return int(size)
    return 2 if size == "large" else 4 * int(size.removesuffix("xlarge") or 1)

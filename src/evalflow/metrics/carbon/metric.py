"""The Cloud Carbon Footprint formula, applied to one request."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from evalflow.inference import Models
from evalflow.metrics.base import ModelMetric, Request
from evalflow.metrics.carbon.catalogue import check_provider, find_instance, find_region
from evalflow.metrics.carbon.rows import Instance, Region
from evalflow.metrics.results import Result
from evalflow.settings import Share

_COMPONENTS = ("operational_gpu", "operational_cpu", "embodied_cpu")
_HOURS_OF_A_HOST = 4 * 365 * 24


class CarbonRequest(Request):
    # Each name is checked against the fields above it, so that a recipe's constants are checked
    # before the run even when its other inputs come from columns.
    instances: list[Instance] = Field(default_factory=list)
    regions: list[Region] = Field(default_factory=list)
    provider: str
    region: str
    instance_type: str
    latency: Annotated[float, Field(ge=0, allow_inf_nan=False, description="in seconds")]
    utilisation: Share = 0.5
    # Requests that share the instance.
    concurrency: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 1

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, name: str, info: ValidationInfo) -> str:
        if {"instances", "regions"} <= info.data.keys():
            check_provider(name, [*info.data["instances"], *info.data["regions"]])
        return name

    @field_validator("region")
    @classmethod
    def _known_region(cls, name: str, info: ValidationInfo) -> str:
        if {"provider", "regions"} <= info.data.keys():
            find_region(info.data["provider"], name, info.data["regions"])
        return name

    @field_validator("instance_type")
    @classmethod
    def _known_instance(cls, name: str, info: ValidationInfo) -> str:
        if {"provider", "instances"} <= info.data.keys():
            find_instance(info.data["provider"], name, info.data["instances"])
        return name


class Emissions(BaseModel):
    value: float
    unit: Literal["kg_co2e"] = "kg_co2e"


class Component(BaseModel):
    component: str
    carbon: Emissions


class CarbonResult(Result):
    carbon: Emissions
    components: list[Component]

    def number(self) -> float:
        return self.carbon.value

    def sub_scores(self) -> dict[str, float]:
        return {part.component: part.carbon.value for part in self.components}


class Carbon(ModelMetric[CarbonRequest]):
    """The kg CO2e that a request cost, from its instance, its region and its latency in seconds."""

    request = CarbonRequest
    result = CarbonResult
    hosted_name = "carbon"
    local_settings = ("instances", "regions", "utilisation", "concurrency")
    direction = "lower"
    range = (0, float("inf"))
    sub_scores = _COMPONENTS
    batch_size = 256

    def score(self, requests: Sequence[CarbonRequest], models: Models) -> list[CarbonResult]:
        return [_result(request) for request in requests]


def _result(request: CarbonRequest) -> CarbonResult:
    instance = find_instance(request.provider, request.instance_type, request.instances)
    region = find_region(request.provider, request.region, request.regions)
    hours, load = request.latency / 3600 / request.concurrency, request.utilisation
    kg_a_watt = hours / 1000 * region.pue * region.kg_co2e_per_kwh
    parts = (
        instance.gpus * instance.gpu.at(load) * kg_a_watt if instance.gpu else 0,
        instance.vcpus * instance.cpu.at(load) * kg_a_watt,
        instance.host_embodied_kg * instance.host_share * hours / _HOURS_OF_A_HOST,
    )
    components = [
        {"component": name, "carbon": {"value": part}}
        for name, part in zip(_COMPONENTS, parts, strict=True)
    ]
    # Quicker than a call for each part.
    return CarbonResult.model_validate({"carbon": {"value": sum(parts)}, "components": components})

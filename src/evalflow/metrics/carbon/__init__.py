"""The carbon cost of a request, from where it ran and how long it took."""

from evalflow.metrics.carbon.metric import Carbon, CarbonRequest, CarbonResult

__all__ = ["Carbon", "CarbonRequest", "CarbonResult"]

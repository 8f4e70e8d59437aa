"""The hosted judge: Trustwise's v4 metrics API, one call a row."""

import json
import os
from functools import partial
from typing import Any, Literal

from pydantic import Field

from evalflow.errors import CallError
from evalflow.judges.remote import RemoteJudge
from evalflow.metrics import Metric, NotApplicable, Request, Result
from evalflow.transport import Connections, EndpointSettings, Url, Usage

_DEFAULT_URL = "https://api.trustwise.ai"


def _own_url() -> str:
    return os.environ.get("TW_BASE_URL", "").strip() or _DEFAULT_URL


class TrustwiseSettings(EndpointSettings):
    """A recipe's `judge`, when its name is `trustwise`."""

    name: Literal["trustwise"] = "trustwise"
    base_url: Url = Field(default_factory=_own_url, validate_default=True, repr=False)

    @property
    def provider(self) -> tuple[str, str]:  # type: ignore[override]
        # TW_API_KEY belongs to the address that is set beside it.
        return _own_url(), "TW_API_KEY"

    def offers(self, metric: Metric[Any]) -> bool:
        return metric.hosted_name is not None


class TrustwiseJudge(RemoteJudge):
    """Sends a metric's inputs under their own names, and reads its own result type back."""

    account = "judge trustwise"
    priced = False
    has_own_defaults = True

    def __init__(self, settings: TrustwiseSettings, connections: Connections) -> None:
        self._settings, self.concurrency = settings, settings.concurrency
        self._endpoint = connections.endpoint(settings, self.account)

    async def judge(self, metric: Metric[Any], request: Request) -> Result | NotApplicable:
        if blank := metric.blank(request):
            return blank
        path, read = f"metrics/v4/{metric.hosted_name}", partial(_result, metric, request)
        return (await self._endpoint.post(path, _body(metric, request), read)).value

    def fingerprint(self, metric: Metric[Any]) -> str:
        return json.dumps([self._settings.fingerprint(), metric.hosted_name, metric.remote_version])

    def estimate(self, metric: Metric[Any], request: Request) -> Usage:
        return Usage(calls=1)


def _body(metric: Metric[Any], request: Request) -> dict[str, Any]:
    """What the user left unset is left out, so that the service's own default holds."""
    given = request.model_dump(mode="json", exclude_unset=True, exclude=set(metric.local_settings))
    return {name: value for name, value in given.items() if value not in (None, [])}


def _result(metric: Metric[Any], request: Request, reply: Any) -> Result:
    if not isinstance(reply, dict):
        raise ValueError("it is not a JSON object")
    if reply.get("success") is False:
        raw = json.dumps(reply, ensure_ascii=False)
        raise CallError(f"the service reported a failure: {raw:.2000}")
    if reply.get("success") is not True or not isinstance(reply.get("data"), dict):
        raise ValueError("it lacks 'success' or 'data'")
    fields = _with_our_spans(reply["data"])
    if "metadata" in type(request).model_fields:
        fields["metadata"] = dict(request)["metadata"]
    given = reply.get("warnings") or []
    if warnings := [*(given if isinstance(given, list) else [given]), *_unsent(metric, request)]:
        fields["warnings"] = warnings
    result = metric.result.model_validate(fields)
    try:
        scores = [result.number(), *result.sub_scores().values()]
    except ValueError:
        raise ValueError("it holds no score") from None
    low, high = metric.range
    if isinstance(fields.get("score"), bool) or not all(low <= one <= high for one in scores):
        raise ValueError(f"a score is not a number from {low:g} to {high:g}")
    return result


def _with_our_spans(data: Any) -> Any:
    """The service's `sentence_span` includes its last character. Ours is a slice."""
    if isinstance(data, list):
        return list(map(_with_our_spans, data))
    if not isinstance(data, dict):
        return data
    converted = {key: _with_our_spans(inner) for key, inner in data.items()}
    match data:
        case {"sentence_span": [start, int() | float() as last]}:
            converted["sentence_span"] = [start, last + 1]
    return converted


def _unsent(metric: Metric[Any], request: Request) -> list[dict[str, str]]:
    return [
        {"message": f"{name} applies to the local judge only, and was not sent"}
        for name in metric.local_settings
        if getattr(request, name) != metric.settings[name]
    ]

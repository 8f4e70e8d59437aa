"""What a failed attempt means: for the row, for the endpoint, and for trying again."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from pydantic_core import from_json

# A server that asks for a longer wait, in seconds, has run out of an hour's or a day's quota.
_LONGEST_WAIT = 300

CHECK_THE_ADDRESS = "Check the address; a chat server's usually ends in /v1."

_QUOTA = re.compile(
    r"insufficient_quota|billing_(hard_limit|not_active)|credit_balance|credit balance is too low"
    r"|(spend|usage)_limit_(exceeded|reached)|budget_exceeded"
    # Google words a limit for each minute in the same way.
    r"|exceeded your current quota(?!.*(rate.?limit|retry in|per.?minute))",
    re.IGNORECASE | re.DOTALL,
)
PAST_THE_CONTEXT = re.compile(r"context[_ ](length|size|window)|maximum model length", re.I)
_ABOUT_THE_ROW = re.compile(
    rf"{PAST_THE_CONTEXT.pattern}|request too large"
    r"|(prompt|input|string) (is )?too (long|large)|content[_ ](filter|management|policy)"
    r"|invalid_prompt|flagged|json_validate_failed",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile(
    r"(invalid|incorrect)[_ ]api[_ ]key|api[_ ]key[_ ](is )?(not valid|invalid)|a valid api key",
    re.IGNORECASE,
)
_WRONG_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|(invalid|unknown)[_ ]model|not a valid model"
    r"|\bmodel\b\W+(\S+ )?(was |is )?(not found|does not exist)",
    re.IGNORECASE,
)


class Kind(Enum):
    # Never tried again.
    FATAL = auto()  # No row can be served.
    DECLINED = auto()  # This row is too long, or filtered.
    DENIED = auto()  # A 403 or 404, which is rarely about one row.
    REJECTED = auto()  # Another 4xx, which may be about this row or about them all.
    # Tried again twice, since each try is slow or paid for.
    TIMEOUT = auto()
    GARBLED = auto()  # Status 200, but not the API's reply.
    UNREADABLE = auto()  # The API's reply, but the model's text is of no use.
    # Tried again as often as `retries` allows.
    THROTTLED = auto()
    BROKEN = auto()  # A 5xx, or a dropped connection.
    UNREACHABLE = auto()


@dataclass
class Failure(Exception):
    kind: Kind
    cause: str
    raw: str = ""
    # The HTTP status, and the server's own words.
    status: int | None = None
    said: str = ""
    # Seconds that the server asked us to wait.
    wait: float = 0
    advice: str = ""


def classify(status: int, headers: Mapping[str, str], text: str, key_advice: str) -> Failure:
    """Read an error reply."""
    said = _words_of(text)
    failure = Failure(Kind.REJECTED, f"HTTP {status}", said, status, said, _retry_after(headers))
    if status in (401, 407) or (status in (400, 403) and _WRONG_KEY.search(said)):
        advice = "Check the proxy's user and password." if status == 407 else key_advice
        failure.kind, failure.advice = Kind.FATAL, advice
    elif status == 402 or (status < 500 and _QUOTA.search(said)):
        failure.kind, failure.advice = Kind.FATAL, "The account's quota or credit is used up."
    elif status == 413 or (status < 500 and _ABOUT_THE_ROW.search(said)):
        failure.kind = Kind.DECLINED
    elif status in (429, 503) and failure.wait > _LONGEST_WAIT:
        failure.kind = Kind.FATAL
        failure.advice = f"The server asks for a wait of {failure.wait / 60:.0f} minutes."
    elif status == 429:
        failure.kind = Kind.THROTTLED
    elif status < 500 and _WRONG_MODEL.search(said):
        failure.kind, failure.advice = Kind.DENIED, "Check the model's name."
    elif status in (408, 409, 425) or (status >= 500 and status != 501):
        failure.kind = Kind.BROKEN
    elif status == 403:
        failure.kind, failure.advice = Kind.DENIED, key_advice
    elif status in (404, 405, 410, 501):
        failure.kind, failure.advice = Kind.DENIED, CHECK_THE_ADDRESS
    return failure


def _words_of(text: str) -> str:
    """Return an error's message and codes, without the copy of the request that some carry."""
    try:
        return _words(from_json(text)) or text
    except ValueError:
        return text


def _words(error: Any) -> str:
    if isinstance(error, list):
        return "; ".join(filter(None, map(_words, error)))
    if not isinstance(error, dict):
        return error if isinstance(error, str) else ""
    words = [_words(error.get(name)) for name in ("error", "detail", "message", "msg")]
    where = error.get("loc")
    labels = [error.get(name) for name in ("code", "type", "param")]
    labels += [".".join(map(str, where))] if isinstance(where, list) else []
    named = ", ".join(dict.fromkeys(label for label in labels if label and isinstance(label, str)))
    message = " ".join(dict.fromkeys(filter(None, words)))
    return f"{message} [{named}]".strip() if named else message


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return max(seconds, 0)
    if (until := _date(headers.get("retry-after"))) is None:
        return 0
    # By the server's own clock, since ours may differ.
    return max(until - (_date(headers.get("date")) or time.time()), 0)


def _date(header: str | None) -> float | None:
    try:
        date = parsedate_to_datetime(header or "")
    except ValueError, OverflowError:
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()

"""The request that one server accepts, learnt from what it rejects."""

import re
from enum import Enum
from typing import Any

from evalflow.transport.failures import Failure, Kind

# Some servers report a request that fails their validation as their own error.
_OBJECTIONS = (400, 422, 500, 501)
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (\w+ )?(support|allow|permit|accept|enable|implement|available)"
    r"|unknown|unrecogni[sz]ed|unexpected|deprecated|extra_forbidden"
    r"|\bonly\b|use \W?max_completion",
    re.IGNORECASE,
)
_FORMAT = re.compile(
    r"response[_ ]format|json[_ ](schema|object|mode)|structured output|guided[_ ]|grammar",
    re.IGNORECASE,
)
_SYSTEM = re.compile(r"system\W+(role|message|prompt)|role\b.*\bsystem|developer instruction", re.I)


class Change(Enum):
    """In the order in which they are made."""

    NO_TEMPERATURE = "rejects temperature, so the server's default is used"
    RENAME_LIMIT = "rejects max_tokens, so max_completion_tokens is sent"
    NO_LIMIT = "rejects max_completion_tokens, so replies have no limit"
    NO_SCHEMA = "rejects json_schema, so json_object is asked for, with the schema in the prompt"
    NO_FORMAT = "rejects json_object, so only the prompt asks for JSON"
    NO_SYSTEM = "rejects system messages, so their text opens the user's message"


class Dialect:
    def __init__(self) -> None:
        self.changes: list[Change] = []

    def translate(self, wanted: dict[str, Any]) -> dict[str, Any]:
        body = dict(wanted)
        for change in self.changes:
            if _applies(change, body):
                _make(change, body)
        return body

    def learn(self, sent: dict[str, Any], failure: Failure) -> bool:
        """Take a rejection to heart, and say whether the next request will differ.

        It is judged against what was sent, so many calls that meet it together make one change.
        """
        said = failure.said
        if failure.kind in (Kind.FATAL, Kind.DECLINED) or failure.status not in _OBJECTIONS:
            return False
        # A value that is merely out of range is the user's to correct.
        unsupported = bool(_UNSUPPORTED.search(said))
        about_format = bool(_FORMAT.search(said)) and (unsupported or failure.status != 500)
        named = {
            Change.NO_TEMPERATURE: unsupported and "temperature" in said.lower(),
            Change.RENAME_LIMIT: unsupported and "max_tokens" in said and "too large" not in said,
            Change.NO_LIMIT: unsupported and "max_completion_tokens" in said and "too " not in said,
            Change.NO_SCHEMA: about_format,
            Change.NO_FORMAT: about_format,
            Change.NO_SYSTEM: unsupported and bool(_SYSTEM.search(said)),
        }
        changes = {change for change in Change if named[change] and _applies(change, sent)}
        self.changes = [change for change in Change if change in {*self.changes, *changes}]
        return bool(changes)


def _applies(change: Change, body: dict[str, Any]) -> bool:
    match change:
        case Change.NO_TEMPERATURE:
            return "temperature" in body
        case Change.RENAME_LIMIT:
            return "max_tokens" in body
        case Change.NO_LIMIT:
            return "max_completion_tokens" in body
        case Change.NO_SCHEMA | Change.NO_FORMAT:
            asked = body.get("response_format")
            kind = "json_schema" if change is Change.NO_SCHEMA else "json_object"
            return isinstance(asked, dict) and asked.get("type") == kind
        case Change.NO_SYSTEM:
            return len(body["messages"]) > 1 and body["messages"][0]["role"] == "system"


def _make(change: Change, body: dict[str, Any]) -> None:
    match change:
        case Change.NO_TEMPERATURE:
            del body["temperature"]
        case Change.RENAME_LIMIT:
            body["max_completion_tokens"] = body.pop("max_tokens")
        case Change.NO_LIMIT:
            del body["max_completion_tokens"]
        case Change.NO_SCHEMA:
            body["response_format"] = {"type": "json_object"}
        case Change.NO_FORMAT:
            del body["response_format"]
        case Change.NO_SYSTEM:
            system, first, *rest = body["messages"]
            content = f"{system['content']}\n\n{first['content']}"
            body["messages"] = [{"role": "user", "content": content}, *rest]

"""Where an endpoint is, which key it gets, and how hard it may be called."""

import os
import re
from base64 import b64encode
from typing import Annotated, Any, ClassVar
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, Field, JsonValue, SecretStr, field_validator

from evalflow.digests import json_digest
from evalflow.errors import InputError
from evalflow.redaction import is_secret, public_url, redact, secrets_in
from evalflow.settings import Settings

_OPENAI = "https://api.openai.com"
_AZURE_HOSTS = re.compile(
    r".+\.((openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)|azure-api\.net)"
)
_PRINTABLE = re.compile(r"[ -~]*")
_CHAT_PATH = "/chat/completions"


def origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return (
        parts.scheme,
        parts.hostname or "",
        parts.port or (443 if parts.scheme == "https" else 80),
    )


def _check_url(url: str) -> str:
    url = url.strip()
    try:
        scheme, host, _ = origin(url)
        host.encode("idna")
    except ValueError:  # Its message would quote a part of the address, which may be a password.
        scheme = host = ""
    if scheme not in ("http", "https") or not host or re.search(r"[\s\x00-\x1f]", url):
        raise ValueError(
            "should be a full address, such as http://localhost:8000/v1, with no spaces and with "
            "any '/', '?' or '#' in a password percent-encoded."
        )
    return url


def _check_header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("a header's name has no spaces or colons.")
    return name


def _check_header_value(value: str) -> str:
    if not _PRINTABLE.fullmatch(value := value.strip()):
        raise ValueError("a header's value is one line of ASCII.")
    return value


Url = Annotated[str, AfterValidator(_check_url)]
HeaderName = Annotated[str, AfterValidator(_check_header_name)]
HeaderValue = Annotated[str, AfterValidator(_check_header_value)]


class EndpointSettings(Settings):
    """What every remote judge and target takes."""

    # A provider's own address and its key's usual variable, which is read for that origin alone.
    provider: ClassVar[tuple[str, str] | None] = None

    base_url: Url = Field(repr=False)
    api_key_env: str | None = None
    api_key: SecretStr | None = None
    # By default the key is a bearer token, or goes in `api-key` to Azure's hosts.
    api_key_header: HeaderName | None = None
    headers: dict[HeaderName, HeaderValue] = Field(default={}, repr=False)
    # Seconds for one attempt, from sending it to its last byte.
    timeout: float = Field(default=120, gt=0)
    # Enough that with a fifth of attempts failing, one call in fifty million is lost.
    retries: int = Field(default=10, ge=0)
    # Seconds before the first retry; each later one waits twice as long.
    backoff: float = Field(default=0.25, ge=0)
    concurrency: int = Field(default=16, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name and name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("should be the name of an environment variable, not the key itself.")
        return name or None

    def url(self, path: str = "") -> str:
        """Return the address of `path`, keeping the query of `base_url` and not its password."""
        parts = urlsplit(self.base_url)
        joined = f"{parts.path.rstrip('/')}/{path.lstrip('/')}" if path else parts.path
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=joined).geturl()

    def request_headers(self) -> dict[str, str]:
        """Return the headers to send. Raises `InputError` if a key is called for and missing."""
        key, variable, login = self._key(), self._key_variable(), self._login()
        headers = {name.lower(): value for name, value in self.headers.items()}
        if login:
            headers.setdefault("authorization", f"Basic {login}")
        name = (self.api_key_header or ("api-key" if self._is_azure else "authorization")).lower()
        where = public_url(self.base_url)
        if not _PRINTABLE.fullmatch(key):
            raise InputError(f"the key for {where} holds a line break or is not ASCII.")
        if key:
            headers.setdefault(name, f"Bearer {key}" if name == "authorization" else key)
        elif variable and not {name, "authorization"} & headers.keys():
            raise InputError(
                f"{variable} is not set, and {where} needs a key. "
                "Set it, or name another variable in api_key_env."
            )
        return headers

    def key_advice(self) -> str:
        """Say which key was sent, for when it is refused."""
        if self._key():
            return f"Check the key in {'api_key' if self.api_key else self._key_variable()}."
        if self.secrets():
            return "Check the key in the headers or the address."
        return "No key is set for this address: name its variable in api_key_env."

    def secrets(self) -> list[str]:
        found = secrets_in({"base_url": self.base_url, "headers": self.headers})
        return [secret for secret in (self._key(), self._login(), *found) if secret]

    def fingerprint(self) -> str:
        """Digest all that can change a reply, which leaves out keys and limits."""
        return json_digest(self._identity(), sort_keys=True)

    def _identity(self) -> dict[str, Any]:
        # A value that only looks like a key stays in: it may pick a variant, and is only digested.
        headers = {k.lower(): v for k, v in self.headers.items() if not is_secret(k, v)}
        return {"url": redact(self.url()), "headers": headers}

    @property
    def _is_azure(self) -> bool:
        return bool(_AZURE_HOSTS.fullmatch(origin(self.base_url)[1]))

    def _key_variable(self) -> str | None:
        if self.provider and origin(self.provider[0]) == origin(self.base_url):
            return self.api_key_env or self.provider[1]
        return self.api_key_env

    def _key(self) -> str:
        if self.api_key:
            return self.api_key.get_secret_value().strip()
        return os.environ.get(self._key_variable() or "", "").strip()

    def _login(self) -> str:
        parts = urlsplit(self.base_url)
        login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        return b64encode(login.encode()).decode() if login != ":" else ""


class Price(Settings):
    """Dollars a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ChatSettings(EndpointSettings):
    """A model behind an OpenAI-compatible chat endpoint."""

    provider = (_OPENAI, "OPENAI_API_KEY")

    # Where OPENAI_BASE_URL is set, the key beside it is for that server and not for OpenAI.
    base_url: Url = Field(
        default_factory=lambda: os.environ.get("OPENAI_BASE_URL") or f"{_OPENAI}/v1",
        validate_default=True,
        repr=False,
    )
    model: str = Field(min_length=1)
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    price: Price | None = None
    # More fields for the request's body, such as `seed` or `reasoning_effort`.
    options: dict[str, JsonValue] = {}

    @field_validator("options")
    @classmethod
    def _leaves_the_call_alone(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [name for name in ("model", "messages", "stream") if name in options]:
            raise ValueError(f"cannot set {' or '.join(taken)}.")
        return options

    def secrets(self) -> list[str]:
        return [*super().secrets(), *secrets_in(self.options)]

    def chat_url(self) -> str:
        parts = urlsplit(self.url())
        path = parts.path.rstrip("/").removesuffix(_CHAT_PATH)
        # Azure's portal shows the resource's root. Its older API names a deployment in the path.
        on_azure = self._is_azure or self.api_key_header == "api-key"
        if on_azure and path in ("", "/openai"):
            dated = re.search(r"(^|&)api-version=\d", parts.query)
            path = f"/openai/deployments/{quote(self.model, safe='')}" if dated else "/openai/v1"
        return parts._replace(path=path + _CHAT_PATH).geturl()

    def _identity(self) -> dict[str, Any]:
        sampling = self.model_dump(include={"model", "temperature", "max_tokens", "options"})
        return super()._identity() | {"url": redact(self.chat_url()), **sampling}

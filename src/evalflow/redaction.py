"""Keep passwords and keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote, unquote_plus

# Hydra's mark for a value that must be given: running the saved recipe again asks for it.
WITHHELD = "???"

_SECRET_NAME = re.compile(
    r"\w*(secrets?|passwords?|passwd|passphrase|token|authorization|credentials?"
    r"|(api|access|auth|private|secret|subscription)_?(keys?|tokens))"
    r"|(\w+_)?(auth|pwd|cookies?)|sig"
)
_KEY_NAME = re.compile(r"(\w+_)?keys?")
# These usually name a field, so their value decides.
_FIELD_NAME = re.compile(
    r"key|\w*keys|(\w+_)?(answer|cache|column|context|field|group|id|input|json|label|output"
    r"|primary|query|reference|response|result|score|sort|text)_key"
)
_LIKE_A_CREDENTIAL = re.compile(r"(?![A-Za-z_.]{,31}\d?$)\S{12,}")
_REFERENCE = re.compile(r"(?:(?i:bearer|basic|token) )?\$\{[\w.:]+(?:, ?null)?\}")
_USER_IN_URL = re.compile(
    r"(?<=://)(?:[^/\s]*"
    # A password may hold a slash, which `host.name:8080/@ann` only resembles.
    r"|(?!(?:localhost|[\w-]+\.[\w.-]+):\d+[/?#])[^/\s:\[]*:[^\s@]*[^/\s]*)@"
)
_USER_WITH_NO_SCHEME = re.compile(r"(?:^|(?<=url=))'?[^\s/=:]*:[^\s/]*@")
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^&\s]*)")
_SECRET_PARAMETER = re.compile(r"key|[\w-]*signature", re.IGNORECASE)
_KEY_VARIABLE = re.compile(r"(\w+_)?(API_?KEY|TOKEN|SECRET)")
# The settings that hold an endpoint's address.
ADDRESSES = ("url", "base_url")
_HARMLESS = re.compile(
    r"accept.*|content-type|user-agent|(http-)?referer|.*(version|model|deployment)", re.IGNORECASE
)


def is_secret(name: object, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", str(name)).lower()
    if _SECRET_NAME.fullmatch(words):
        return True
    if words == "api_key_env":  # A key may be typed in place of its variable's name.
        return not re.fullmatch(r"[A-Z0-9_]+", str(value)) and str(value) not in os.environ
    if not _KEY_NAME.fullmatch(words):
        return False
    return not _FIELD_NAME.fullmatch(words) or any(
        map(_LIKE_A_CREDENTIAL.fullmatch, secrets_in(value, named_secret=True))
    )


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Remove the credentials from every URL in `text`, and these secrets wherever they stand."""
    for secret in sorted(secrets, key=len, reverse=True):  # One may be part of another.
        if len(secret) > 3:  # A shorter one is part of too many words.
            text = text.replace(secret, WITHHELD)
    return _PARAMETER.sub(_public_parameter, _USER_IN_URL.sub("", text))


def public_url(url: str) -> str:
    """Return an endpoint's address with no user, password or parameter that may be a key."""

    def public(found: re.Match[str]) -> str:
        # Marked, since it may be no key but a choice, without which the address means another.
        return f"{found[1]}={WITHHELD}" if _is_sent_key(found[1], found[2]) else found[0]

    return _PARAMETER.sub(public, _USER_WITH_NO_SCHEME.sub("", redact(url)))


def secrets_in(value: Any, named_secret: bool = False, under: object = None) -> Iterator[str]:
    """Yield each value that stands under a name like a secret's, or in an endpoint's address."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from secrets_in(inner, named_secret or _is_secret_at(under, name, inner), name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from secrets_in(inner, named_secret)
    elif named_secret and _is_telling(value):
        yield str(value)
        if after_scheme := re.fullmatch(r"[A-Za-z-]+ +(\S{8,})", str(value)):
            yield after_scheme[1]  # A server quotes the token without its "Bearer".
    elif under in ADDRESSES and isinstance(value, str):
        yield from filter(_is_telling, _secrets_in_url(value))


def without_secrets(
    value: Any, named_secret: bool = False, known: Collection[str] = (), under: object = None
) -> Any:
    """Return settings with their URLs redacted, withholding secrets and text that holds one."""
    if isinstance(value, dict):
        return {
            name: without_secrets(
                inner, named_secret or _is_secret_at(under, name, inner), known, name
            )
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_secrets(inner, named_secret, known) for inner in value]
    public = value
    if isinstance(value, str):
        public = public_url(value) if under in ADDRESSES else redact(value)
    if (named_secret and _is_telling(value)) or any(secret in str(public) for secret in known):
        return WITHHELD
    return public


def keys_in_environment() -> list[str]:
    """Return the keys that a user's own function may read, and then quote in an error."""
    named = (value for name, value in os.environ.items() if _KEY_VARIABLE.fullmatch(name))
    return list(filter(_LIKE_A_CREDENTIAL.fullmatch, named))


def public_recipe(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a recipe without secrets. A dataset, metric or column may have any name."""
    metrics = recipe["metrics"] if isinstance(recipe.get("metrics"), dict) else {}
    entries = {
        name: {key: value for key, value in entry.items() if key != "columns"}
        for name, entry in metrics.items()
        if isinstance(entry, dict)
    }
    rest = {k: v for k, v in recipe.items() if k not in ("datasets", "metrics", "thresholds")}
    # An interpolation can carry a secret into a setting of any name.
    known = [secret for secret in secrets_in([rest, *entries.values()]) if len(secret) >= 8]
    known += keys_in_environment()
    public: dict[str, Any] = {**recipe, **without_secrets(rest, known=known)}
    if entries:
        public["metrics"] = metrics | {
            name: metrics[name] | without_secrets(entry, known=known)
            for name, entry in entries.items()
        }
    return public


def _is_secret_at(under: object, name: object, value: Any) -> bool:
    if name == "headers" and not isinstance(value, dict):
        return under in ("judge", "target")
    return _is_sent_key(name, value) if under == "headers" else is_secret(name, value)


def _is_sent_key(name: object, value: Any) -> bool:
    """A service may give any name to the header or parameter that carries its key."""
    if is_secret(name, value) or _SECRET_PARAMETER.fullmatch(str(name)):
        return _is_telling(value)
    words = _REFERENCE.sub("", str(value)).split()
    return not _HARMLESS.fullmatch(str(name)) and any(len(word) >= 12 for word in words)


def _secrets_in_url(url: str) -> Iterator[str]:
    """Yield each as it is written and as the server reads it."""
    if found := _USER_IN_URL.search(url):
        user, _, password = found[0].removesuffix("@").partition(":")
        # Some services take the key as the user's name.
        for secret in [password, user] if len(user) >= 12 or not password else [password]:
            yield from {secret, unquote(secret)}
    for name, value in _PARAMETER.findall(url):
        if _is_sent_key(name, value):
            yield from {value, unquote_plus(value)}


def _public_parameter(found: re.Match[str]) -> str:
    name, value = found.groups()
    is_key = _SECRET_PARAMETER.fullmatch(name) or is_secret(name, value)
    return f"{name}=" if is_key and _is_telling(value) else found[0]


def _is_telling(value: Any) -> bool:
    """A switch, a count such as `max_token: 512`, or `${oc.env:KEY}` gives nothing away."""
    if isinstance(value, str):
        return bool(value) and not _REFERENCE.fullmatch(value)
    return len(str(value)) > 5

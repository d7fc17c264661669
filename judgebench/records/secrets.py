"""Find keys and passwords in what would be saved."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from judgebench.errors import InputError

# Names are matched as words with underscores, however they were written.
_PLAINLY_SECRET = re.compile(
    r"(^|_)((api|access|auth|bearer|client|hf|private|refresh|secret|session|subscription)_?"
    r"(key|token|secret)(s|_id)?|authorization|(set_)?cookies?|credentials?|passw(or)?d)$"
)
_SECRET_ARGUMENT = re.compile(
    r"(^|_)(keys?|token|secrets?|auth|authentication|bearer|jwt|pass|pwd|passphrase|headers?"
    r"|sig|signature|connection_string)$|apikey$"
)
_ORDINARY = re.compile(
    r"(^|_)((cache|idempotency|routing)_key|(bos|eos|pad|unk|stop|start|end|special|max)_token)$"
)
_IN_AN_ADDRESS = re.compile(r"://([^/?#\s]*@)|[?&#]([\w.-]+)=[^&\s]")
_PAIR = re.compile(r"""(?<![\w-])([\w-]+)\\?["']?\s*[:=]\s*\\?["']?[^\s"']{6}""")
_KEY = re.compile(r"\bBearer \S{8}|\b(sk-|hf_|gsk_|xai-|AIza)(?=[\w-]*\d)[\w-]{20}")
_KEY_VARIABLE = re.compile(r"API_?KEY$|(^|_)(TOKEN|SECRET|PASSWORD)$")
_SHORTEST_KEY = 20  # a shorter one may be a placeholder that is also a word or a name
# The user chooses the keys inside these fields, so a key such as `token` is not a secret there.
_SCHEMAS = ("response_format", "guided_json", "structured_outputs", "tools", "format")
_NAMED_IN_TASKS = (
    *("assets", "calibration", "classes", "columns", "criteria", "each", "fields", "labels"),
    *("let", "logit_bias", "published", "source", "weights"),
)
_ADDRESSES = ("url", "images", "source")


def refuse_secret_arguments(arguments: Mapping[str, Any], flag: str) -> None:
    def is_secret(path: tuple[str, ...], value: Any) -> bool:
        is_given = value not in (None, "") and not isinstance(value, bool)
        is_in_schema = any("schema" in name or name in _SCHEMAS for name in path)
        is_ours = "logit_bias" not in path and not is_in_schema
        if is_given and is_ours and any(map(_is_secret_argument, path)):
            return True
        text = value if isinstance(value, str) else ""
        is_in_text = any(map(_is_secret_argument, _PAIR.findall(text))) or _KEY.search(text)
        is_a_name = is_ours and path[-1] == "name" and is_secret_name(text)  # beside a `value`
        return bool(is_in_text or is_a_name) or _is_secret_address(text) or _holds_own_key(text)

    if found := _first(arguments, is_secret):
        raise InputError(
            f"{flag} does not take {'.'.join(found)} with what looks like a secret: arguments are "
            "saved with the results. Put the key in an environment variable, and name that with "
            "api_key_env=NAME."
        )


def refuse_secret_settings(settings: Mapping[str, Any], where: str) -> None:
    """Refuse secrets in a task or `--set`. It is less strict, since a prompt may mention keys."""

    def is_secret(path: tuple[str, ...], value: Any) -> bool:
        path = tuple(".".join(path).split("."))
        if not isinstance(value, str):
            return False
        is_address = value.startswith(("http://", "https://")) and (
            path[-1] in _ADDRESSES or "assets" in path
        )
        if (is_address and _is_secret_address(value)) or _holds_own_key(value):
            return True
        if not value or not set(path).isdisjoint(_NAMED_IN_TASKS):
            return False
        is_for_calls = not {"judge", "generation"}.isdisjoint(path)
        return any(map(_is_secret_argument, path)) if is_for_calls else is_secret_name(path[-1])

    if found := _first(settings, is_secret):
        raise InputError(
            f"{where}: {'.'.join(found)} looks like a secret, and a task is saved with the "
            "results. For calls, name the key's variable with --judge-args api_key_env=NAME. "
            "For a private file, download it and give its path."
        )


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Such as Authorization or x-api-key, but not `key` or `token`, which ordinary data has."""
    return bool(_PLAINLY_SECRET.search(_words(name)))


def _first(
    values: Mapping[str, Any], is_secret: Callable[[tuple[str, ...], Any], bool]
) -> tuple[str, ...] | None:
    return next((path for path, value in _leaves(values, ()) if is_secret(path, value)), None)


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _leaves(inner, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, path)
    else:
        yield path, value


def _words(name: str) -> str:
    """The name in snake case, without a final number: `apiKey2` gives `api_key`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).strip("_0123456789").lower()


def _is_secret_argument(name: str) -> bool:
    words = _words(name)
    could_be = _SECRET_ARGUMENT.search(words) and not _ORDINARY.search(words)
    return bool(could_be) or is_secret_name(name)


def _is_secret_address(text: str) -> bool:
    found = _IN_AN_ADDRESS.findall(text) if "://" in text else ()
    return any(user or _is_secret_argument(name) for user, name in found)


def without_own_keys(text: str) -> str:
    """For a message from the user's own code, which may quote a request."""
    for key in _own_keys():
        text = text.replace(key, "[key]")
    text = re.sub(r"(?<=://)[^/?#\s]*@", "[key]@", text)
    return re.sub(rf"(?:{_KEY.pattern})[\w.-]*", "[key]", text)


def _holds_own_key(text: str) -> bool:
    return len(text) >= _SHORTEST_KEY and any(key in text for key in _own_keys())


def _own_keys() -> list[str]:
    keys = (os.environ[name].strip() for name in os.environ if _KEY_VARIABLE.search(name))
    return [key for key in keys if len(key) >= _SHORTEST_KEY and re.search(r"\d", key)]

"""Where a key may go, and how it is kept out of what servers send back."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

# These tell a server nothing about the user's accounts.
_PLAIN_HEADERS = frozenset(
    (
        *("host", "connection", "accept", "accept-encoding", "user-agent"),
        *("content-type", "content-length", "transfer-encoding", "x-stainless-raw-response"),
        "anthropic-version",
    )
)
_CREDENTIALS = ("authorization", "api-key")
_LONGEST_PLACEHOLDER = 12  # such as token-abc123
_LONGEST_IN_WORDS = 24  # such as YOUR_OPENAI_API_KEY_HERE
_FEWEST_CHARACTERS = 7  # not sk-xxxxxxxxxxxxxxxx


def is_hosted_at(url: str, domains: Sequence[str]) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(tuple(domains))


def bare(url: str) -> str:
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def is_redirected(request: Any, own: Any) -> bool:
    """Whether it goes to another server than the URL `own`. A move to https does not count."""
    return bool(request.url.netloc != own.netloc or request.url.scheme not in (own.scheme, "https"))


def drop_private_headers(request: Any, keep: Iterable[str] = ()) -> None:
    for name in set(request.headers).difference(_PLAIN_HEADERS, keep):
        del request.headers[name]


def custom_headers(sdk_name: str) -> dict[str, str]:
    """Those that the SDK takes from the environment, and adds to every request."""
    lines = os.environ.get(f"{sdk_name.upper()}_CUSTOM_HEADERS", "").splitlines()
    pairs = (line.partition(":") for line in lines)
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def own_credentials(request: Any, sdk_name: str) -> list[str]:
    """The headers that hold our key. The SDK lets its custom headers replace them."""
    custom = custom_headers(sdk_name).values()
    sent = request.headers.items()
    return [name for name, value in sent if name in _CREDENTIALS and value not in custom]


def is_real(key: str) -> bool:
    """Local servers take any word as their key, and a model may write that word by chance."""
    if len(key) <= _LONGEST_PLACEHOLDER or len(set(key)) < _FEWEST_CHARACTERS:
        return False
    is_random = re.search(r"\d", key) or len(re.findall("[a-z][A-Z]", key)) > 2
    return bool(is_random) or len(key) > _LONGEST_IN_WORDS


def without_keys(body: Any, keys: Iterable[str]) -> Any:
    """A response's body, with the keys taken out wherever the server echoed them."""
    for key in filter(is_real, keys):
        text, written = json.dumps(body), json.dumps(key)[1:-1]
        body = json.loads(text.replace(written, "[key]")) if written in text else body
    return body

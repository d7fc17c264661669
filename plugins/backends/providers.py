"""Where each provider is found, and what its key is called."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from judgebench import InputError
from judgebench_plugins.backends import keys


@dataclass(frozen=True)
class Provider:
    address: str
    key_variables: tuple[str, ...]
    """The first that is set is used."""
    domains: tuple[str, ...] = ()
    """Its own servers, which need a key."""
    address_variable: str = ""
    names_an_api: bool = False
    """Whether other services are reached under its name too. They must not get its key."""
    sign_ins: Mapping[str, str] = field(default_factory=dict)
    """The values that `sign_in` takes, each with what goes before a model's name there."""

    def usual_address(self) -> str:
        return os.environ.get(self.address_variable, "").strip() or self.address

    def checked(self, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.username or parts.password or parts.query or parts.fragment:
            raise InputError(
                "the base URL is saved with the results, so it cannot hold a password or a query. "
                "Put the key in an environment variable, and name that with api_key_env=NAME."
            )
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError(f"the base URL {url!r} must look like http://HOST:PORT/v1")
        has_path = self.names_an_api or parts.path.strip("/")
        return keys.bare(url) + ("" if has_path else urlsplit(self.address).path)

    def is_home(self, url: str) -> bool:
        """Whether it is one of its own servers, or the address in its variable."""
        named = os.environ.get(self.address_variable, "")
        return keys.is_hosted_at(url, self.domains) or keys.bare(named) == url

    def key_variable(self) -> str:
        return next(filter(os.environ.get, self.key_variables), self.key_variables[0])


class _Ollama(Provider):
    def usual_address(self) -> str:
        """As for Ollama's own tools, the variable may be only a host."""
        if "://" in (host := super().usual_address()):
            return host
        return f"http://{host}" if urlsplit(f"//{host}").port else f"http://{host}:11434"


OPENAI = Provider(
    "https://api.openai.com/v1",
    ("OPENAI_API_KEY",),
    (".api.openai.com",),
    "OPENAI_BASE_URL",
    names_an_api=True,
    sign_ins={"bedrock": "", "vertex": ""},
)
COMPATIBLE = {
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        (".generativelanguage.googleapis.com",),
        sign_ins={"vertex": "google/"},
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), (".openrouter.ai",)
    ),
    "ollama": _Ollama(
        "http://localhost:11434/v1", ("OLLAMA_API_KEY",), (".ollama.com",), "OLLAMA_HOST"
    ),
    "vllm": Provider("http://localhost:8000/v1", ("VLLM_API_KEY",)),
}
"""The backends that differ from `openai/` in nothing else, except that they have no batch jobs."""

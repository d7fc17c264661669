"""Chat completions through the OpenAI SDK, for any compatible server."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from judgebench import Backend, CallError, InputError, Reply, Request
from judgebench_plugins.backends import openai_keys as keys
from judgebench_plugins.backends.openai_bodies import holds_error, read_reply, request_body
from judgebench_plugins.backends.openai_dialect import Adapted, Dialect
from judgebench_plugins.backends.openai_errors import Failure

_OPENAI = "https://api.openai.com/v1"
_OPENAI_DOMAINS = (".api.openai.com",)
_ROUTE = "/chat/completions"
_NO_KEY = "none"
_TIMEOUTS = ("TimeoutError", "ReadTimeout", "TimeoutException")
_SECONDS_LEFT_OUT = 5.0
# These describe the user's machine to the provider.
_TELEMETRY = [
    f"X-Stainless-{name}"
    for name in (
        *("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version"),
        *("Async", "Retry-Count", "Read-Timeout"),
    )
]

GetKey = Callable[[], Awaitable[str]]


@dataclass
class Server:
    url: str
    gets_key: bool
    gets_account: bool
    """Whether it may have what the SDK takes from the environment, such as OPENAI_ORG_ID."""
    client: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    in_flight: int = 0
    used_at: float = 0.0
    left_out_until: float = 0.0


class ChatBackend(Backend):
    """`base_url` may be a list of replicas, which share the load.

    The cache knows the endpoint by its first address, or by `cache_as` if the address changes
    from one day to the next.

    Unless `api_key_env` names a key for them, only the provider and the address in the environment
    get one. The key is read for each call, so a program can renew it.
    """

    takes_response_format = True
    domains: tuple[str, ...] = _OPENAI_DOMAINS

    def __init__(
        self,
        model: str,
        base_url: str | list[str] | None = None,
        api_key_env: str | None = None,
        timeout: float = 600,
        cache_as: str | None = None,
    ) -> None:
        given = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        urls = [given] if isinstance(given, str) else given
        if api_key_env and not _is_variable(api_key_env):
            raise InputError("api_key_env takes the name of an environment variable, not the key.")
        self.model = model
        self.servers = [self._server(_checked_url(url), bool(api_key_env)) for url in urls]
        self.url = self.servers[0].url
        self.identity = f"{cache_as or self.url} {model}"
        self.dialect = Dialect()
        self.key_variable = api_key_env or "OPENAI_API_KEY"
        self.key_is_needed = bool(api_key_env) or any(
            keys.is_hosted_at(server.url, self.domains) for server in self.servers
        )
        self._timeout = timeout
        self._key = ""
        self._keys_used: set[str] = set()

    def check(self) -> None:
        self._read_key()

    def prepare(self) -> None:
        self._read_key()
        import httpx2
        import openai

        for server in self.servers:
            timeout = openai.Timeout(self._timeout, connect=min(self._timeout, 10))
            guard: Any = partial(self.guard, server, httpx2.URL(server.url))
            http = openai.DefaultAioHttpClient(timeout=timeout, event_hooks={"request": [guard]})
            # The SDK's own retries would multiply the engine's, and resend out-of-money errors.
            server.settings = {"max_retries": 0, "timeout": timeout, "http_client": http}
            server.settings["default_headers"] = dict.fromkeys(_TELEMETRY, openai.omit)
        self.connect()

    def connect(self) -> None:
        for server in self.servers:
            server.client = self.make_client(
                server.url, partial(self._key_for, server), server.settings
            )

    def is_in_environment(self, url: str) -> bool:
        return keys.is_named_in("OPENAI_BASE_URL", url)

    def make_client(self, url: str, key: GetKey, settings: dict[str, Any]) -> Any:
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=url, api_key=key, **settings)

    async def complete(self, request: Request) -> Reply:
        while True:  # this ends, since each turn drops one rejected parameter
            sent = self.dialect.adapted(request)
            outcome = await self.post(request_body(self.model, sent))
            if not isinstance(outcome, Failure) or outcome.used_up_limit:
                reply = self.reply_in(outcome, request, sent)
                self.dialect.accepted = sent.params
                return reply
            if not self.dialect.learn(outcome, request, sent):
                raise self.classified(outcome)

    def reply_in(self, body: Any, request: Request, sent: Adapted) -> Reply:
        """`body` may be the failure which says that the token limit was used up."""
        is_empty = isinstance(body, Failure)
        if not is_empty:
            body = keys.without_keys(body, self._keys_used)
        try:
            reply = Reply("", "length") if is_empty else read_reply(body, request.labels)
        except CallError as error:
            raise CallError(error.remedy, self.scrubbed(error.message), maybe_billed=True) from None
        reply.notes += sent.notes
        reply.params = None if sent.params == request.params else sent.params
        return reply

    async def close(self) -> None:
        for server in self.servers:
            if server.client:
                await server.client.close()

    def classified(self, failure: Failure) -> CallError:
        safe = replace(failure, message=self.scrubbed(failure.message))
        keyless = [server.url for server in self.servers if not (server.gets_key and self._key)]
        if not keyless:
            return safe.classified(f"Check {self.key_variable}.", str(self.url))
        advice = (
            f"No key was sent to {keyless[0]}. To send one, name its environment variable in the "
            f"arguments, as in api_key_env={self.key_variable}"
        )
        if any(server.gets_key for server in self.servers) and not self._key:
            advice = f"No key was sent, since {self.key_variable} is not set."
        return safe.classified(advice, str(self.url))

    def scrubbed(self, text: str) -> str:
        """Take keys out of an error's text. Short keys stay, since they may be ordinary words."""
        for key in self._keys_used:
            text = text.replace(key, "[key]") if len(key) >= 8 else text
        return text

    def failure_of(self, error: Exception, url: str) -> Failure:
        """Read an exception of the SDK's. Raises `CallError` if no response came at all."""
        import openai

        if isinstance(error, openai.APIStatusError):
            return Failure.read(error.status_code, error.response.text, error.response.headers)
        if isinstance(error, TypeError | ValueError | InputError):  # not a fault of the network
            raise error
        cause = (error.__cause__ or error) if isinstance(error, openai.APIError) else error
        unsent = _never_connected(error)
        if type(cause).__name__ in _TIMEOUTS and not unsent:
            waited = f"no reply within {self._timeout:g} s; the option `timeout` sets that"
            raise CallError("busy", waited, maybe_billed=True) from error
        detail = self.scrubbed(str(cause) or type(cause).__name__)
        message = f"cannot reach {url} ({detail}). Check the address, and that the server is up."
        raise CallError("retry", message, maybe_billed=not unsent) from error

    def time_limit(self) -> asyncio.Timeout:
        """Limits a whole call. The SDK's timeout starts again with each byte that arrives."""
        return asyncio.timeout(self._timeout)

    async def post(self, body: dict[str, Any]) -> Any:
        """The body of the response, or a `Failure`."""
        import httpx2

        now = monotonic()
        server = min(self.servers, key=lambda s: (s.left_out_until > now, s.in_flight, s.used_at))
        server.in_flight, server.used_at = server.in_flight + 1, now
        options = {"headers": server.settings["default_headers"]}  # or the SDK adds two again
        healthy = False
        try:
            # Unlike chat.completions.create, this spends no CPU on typed copies of the bodies.
            async with self.time_limit():
                response = await server.client.post(
                    _ROUTE, body=body, cast_to=httpx2.Response, options=options
                )
        except Exception as error:
            failure = self.failure_of(error, server.url)
            healthy = failure.status < 500
            return failure
        else:
            healthy = True
            return _decoded(response.content, server.url)
        finally:
            server.in_flight -= 1
            server.left_out_until = 0.0 if healthy else monotonic() + _SECONDS_LEFT_OUT

    def _server(self, url: str, has_own_key: bool) -> Server:
        is_home = keys.is_hosted_at(url, self.domains) or self.is_in_environment(url)
        is_openai = keys.is_hosted_at(url, _OPENAI_DOMAINS)
        gets_account = is_openai or keys.is_named_in("OPENAI_BASE_URL", url)
        return Server(url, has_own_key or is_home, gets_account)

    async def guard(self, server: Server, address: Any, request: Any) -> None:
        """Sees each request as it leaves, also after a redirect."""
        if keys.is_redirected(request, address):
            keys.drop_private_headers(request)
        elif not server.gets_account:
            own = keys.own_credentials(request)
            keys.drop_private_headers(request, keep=own)
            if not own:
                request.headers["authorization"] = f"Bearer {await self._key_for(server)}"

    async def _key_for(self, server: Server) -> str:
        return (server.gets_key and self._read_key()) or _NO_KEY

    def _read_key(self) -> str:
        if not any(server.gets_key for server in self.servers):
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.key_is_needed:
            raise InputError(
                f"{self.key_variable} is not set. Put your API key in it; or, for a server of your "
                "own, give its address with base_url=http://HOST:PORT/v1 in --judge-args."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{self.key_variable} holds characters that no key has. Copy it again."
            )
        self._key = key
        self._keys_used.add(key)
        return key


def _is_variable(name: str) -> bool:
    could_be_key = name not in os.environ and not name.isupper() and keys.is_real(name)
    return bool(re.fullmatch(r"[A-Za-z_]\w{0,39}", name)) and not could_be_key


def _decoded(content: bytes, url: str) -> Any:
    try:
        body = json.loads(content)
    except ValueError:
        problem = f"{url} answered with something other than JSON. Is that the API's address?"
        raise CallError("retry", problem, maybe_billed=True) from None
    return Failure.read(200, body, {}) if holds_error(body) else body


def _never_connected(error: BaseException | None) -> bool:
    """The SDK calls a connection dropped after sending a ConnectTimeout. Its cause tells."""
    import aiohttp

    before_sending = (
        aiohttp.ClientConnectorError,
        aiohttp.ConnectionTimeoutError,
        aiohttp.ClientHttpProxyError,
        aiohttp.InvalidURL,
    )
    while error and not isinstance(error, before_sending):
        error = error.__cause__
    return error is not None


def _checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InputError(
            "the base URL is saved with the results, so it cannot hold a password or a query. "
            "Put the key in an environment variable, and name that with api_key_env=NAME."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"the base URL {url!r} must look like http://HOST:PORT/v1")
    return keys.bare(url)

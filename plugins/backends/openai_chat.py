"""Chat completions through the OpenAI SDK, for any compatible server."""

import asyncio
import json
import os
import re
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from judgebench import Backend, CallError, InputError, Reply, Request
from judgebench_plugins.backends import openai_keys as keys
from judgebench_plugins.backends.openai_dialect import Adapted, Dialect
from judgebench_plugins.backends.openai_errors import Failure
from judgebench_plugins.backends.openai_wire import holds_error, read_reply, request_body

_OPENAI = "https://api.openai.com/v1"
_OPENAI_DOMAINS = (".api.openai.com",)
_NO_KEY = "none"
_TIMEOUTS = ("TimeoutError", "ReadTimeout", "TimeoutException")
_SECONDS_LEFT_OUT = 5.0
# These describe the user's machine to the provider.
_TELEMETRY_HEADERS = [
    f"X-Stainless-{name}"
    for name in (
        "Lang",
        "Package-Version",
        "OS",
        "Arch",
        "Runtime",
        "Runtime-Version",
        "Async",
        "Retry-Count",
        "Read-Timeout",
    )
]


@dataclass
class Server:
    url: str
    gets_key: bool
    is_openais: bool
    """Whether it may have what the SDK takes from the environment, such as OPENAI_ORG_ID."""
    client: Any = None
    http: Any = None
    """The SDK's own HTTP client."""
    pattern: tuple[Any, Any] | None = None
    """A client, and the chat request that it built."""
    in_flight: int = 0
    used_at: float = 0.0
    left_out_until: float = 0.0


class ChatBackend(Backend):
    """`base_url` may be a list of replicas, which share the load.

    The cache knows the endpoint by its first address, or by `cache_as` if the address changes
    from one day to the next.

    Unless `api_key_env` names a key for them, only the provider and the address in the environment
    get one.
    """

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

    @property
    def route(self) -> str:
        return "/chat/completions"

    def check(self) -> None:
        self._read_key()

    def prepare(self) -> None:
        self._key = self._read_key()
        import httpx2
        import openai

        for server in self.servers:
            timeout = openai.Timeout(self._timeout, connect=min(self._timeout, 10))
            hooks: dict[str, Any] = {
                "request": [partial(self._guard, server, httpx2.URL(server.url))]
            }
            server.http = openai.DefaultAioHttpClient(timeout=timeout, event_hooks=hooks)
            # The SDK's own retries would multiply the engine's, and resend out-of-money errors.
            settings = {"max_retries": 0, "timeout": timeout, "http_client": server.http}
            settings["default_headers"] = dict.fromkeys(_TELEMETRY_HEADERS, openai.omit)
            server.client = self.make_client(server.url, self.key_for(server), settings)

    def key_for(self, server: Server) -> str:
        return self._key if self._key and server.gets_key else _NO_KEY

    def credentials(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def is_in_environment(self, url: str) -> bool:
        return keys.is_named_in("OPENAI_BASE_URL", url)

    def make_client(self, url: str, key: str, settings: dict[str, Any]) -> Any:
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=url, api_key=key, **settings)

    async def complete(self, request: Request) -> Reply:
        while True:  # each turn gives up one thing that was rejected, so it ends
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
        if keys.is_real(self._key) and not is_empty:
            body = keys.without_key(body, self._key)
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
        keyless = [server.url for server in self.servers if self.key_for(server) != self._key]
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
        """An error's text, since servers echo a wrong key. A short key may be part of any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def failure_of(self, error: Exception, url: str) -> Failure:
        """Read an exception of the SDK's. Raises `CallError` if no response came at all."""
        import openai

        if isinstance(error, openai.APIStatusError):
            return Failure.read(error.status_code, error.response.text, error.response.headers)
        if isinstance(error, TypeError | ValueError):  # a fault of ours, not of the network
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
        """For a whole call. The SDK's own starts again with each byte that arrives."""
        return asyncio.timeout(self._timeout)

    async def post(self, body: dict[str, Any]) -> Any:
        """The body of the response, or a `Failure`."""
        now = monotonic()
        server = min(self.servers, key=lambda s: (s.left_out_until > now, s.in_flight, s.used_at))
        server.in_flight, server.used_at = server.in_flight + 1, now
        healthy = False
        try:
            request = await self._request(server, body)
            async with self.time_limit():
                response = await server.http.send(request)
        except Exception as error:
            return self.failure_of(error, server.url)
        else:
            healthy = response.status_code < 500
            if not response.is_success:
                return Failure.read(response.status_code, response.text, response.headers)
            return _decoded(response.content, server.url)
        finally:
            server.in_flight -= 1
            server.left_out_until = 0.0 if healthy else monotonic() + _SECONDS_LEFT_OUT

    async def _request(self, server: Server, body: dict[str, Any]) -> Any:
        """The SDK builds one request as a pattern, since building each costs too much CPU."""
        import httpx2

        if not server.pattern or server.pattern[0] is not server.client:
            client, nowhere = server.client, httpx2.MockTransport(lambda _: httpx2.Response(200))
            async with httpx2.AsyncClient(transport=nowhere, trust_env=False) as http:
                answer = await client.with_options(http_client=http).post(
                    server.url + self.route, content=b"{}", cast_to=httpx2.Response
                )
            del answer.request.headers["content-length"]
            server.pattern = client, answer.request
        pattern, content = server.pattern[1], json.dumps(body).encode()
        settings = {"headers": pattern.headers, "extensions": pattern.extensions}
        return httpx2.Request("POST", pattern.url, content=content, **settings)

    def _server(self, url: str, has_own_key: bool) -> Server:
        is_home = keys.is_hosted_at(url, self.domains) or self.is_in_environment(url)
        is_openais = keys.is_hosted_at(url, _OPENAI_DOMAINS)
        return Server(
            url, has_own_key or is_home, is_openais or keys.is_named_in("OPENAI_BASE_URL", url)
        )

    async def _guard(self, server: Server, address: Any, request: Any) -> None:
        """Sees each request as it leaves, also after a redirect."""
        if keys.is_redirected(request, address):
            keys.drop_private_headers(request)
        elif not server.is_openais:
            keys.drop_private_headers(request)
            request.headers.update(self.credentials(self.key_for(server)))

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

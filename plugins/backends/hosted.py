"""A model behind an HTTP API, called through the SDK of OpenAI or of Anthropic."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from time import monotonic
from typing import Any, Literal, NamedTuple

from judgebench import Backend, CallError, InputError, Reply, Request
from judgebench_plugins.backends import chat_bodies, clouds, keys, responses_bodies
from judgebench_plugins.backends.dialect import CHAT_API, CLAUDE_MARK, Adapted, Dialect
from judgebench_plugins.backends.failures import Failure, holds_error
from judgebench_plugins.backends.providers import OPENAI

_NO_KEY = "none"
_TIMEOUTS = ("TimeoutError", "ReadTimeout", "TimeoutException")
_SECONDS_LEFT_OUT = 5.0
# These describe the user's machine to the provider.
_TELEMETRY = [
    f"X-Stainless-{name}"
    for name in (
        *("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version"),
        *("Async", "Retry-Count", "Read-Timeout", "Timeout"),
    )
]

GetKey = Callable[[], Awaitable[str]]


class Api(NamedTuple):
    route: str
    request_body: Callable[[str, Adapted], dict[str, Any]]
    read_reply: Callable[[Any, Sequence[str]], Reply]


_CHAT = Api("/chat/completions", chat_bodies.request_body, chat_bodies.read_reply)
_RESPONSES = Api("/responses", responses_bodies.request_body, responses_bodies.read_reply)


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


class HostedBackend(Backend):
    """`base_url` may be a list of replicas, which share the load.

    The cache knows the endpoint by its first address, or by `cache_as` if the address changes
    from one day to the next. The key is read for each call, so a program can renew it.
    """

    takes_response_format = True
    provider = OPENAI
    sdk_name = "openai"
    sdk_provider = OPENAI
    """Whose account the SDK reads from the environment."""

    def __init__(
        self,
        model: str,
        base_url: str | list[str] | None = None,
        api_key_env: str | None = None,
        timeout: float = 600,
        cache_as: str | None = None,
        sign_in: str | None = None,
        api: Literal["chat", "responses"] | None = None,
    ) -> None:
        provider = self.provider
        _check_credentials(api_key_env, sign_in, list(provider.sign_ins))
        self.sign_in, self._has_address = sign_in, bool(base_url)
        self.cloud = sign_in if sign_in in clouds.ADDRESSES else None
        given = base_url or clouds.ADDRESSES.get(str(sign_in)) or provider.usual_address()
        urls = map(provider.checked, [given] if isinstance(given, str) else given)
        self.model = model if "/" in model else provider.sign_ins.get(str(sign_in), "") + model
        self.servers = [self._server(url, bool(api_key_env)) for url in urls]
        self.url = self.servers[0].url
        self.identity = f"{cache_as or self.url} {model}"
        # The clouds serve OpenAI's own models through the Responses API.
        is_responses = api == "responses" if api else self.cloud and "/" not in self.model
        # Behind a proxy, Claude stores nothing unless it is told to, so no reply would show it.
        mark = CLAUDE_MARK if "claude" in model.lower() else {}
        self.dialect = Dialect({CHAT_API} if is_responses else set(), mark=mark)
        self.key_variable = api_key_env or provider.key_variable()
        self.key_is_needed = bool(api_key_env) or any(
            keys.is_hosted_at(server.url, provider.domains) for server in self.servers
        )
        self._timeout = timeout
        self._key = ""
        self._keys_used: set[str] = set()

    def check(self) -> None:
        if self.sign_in:
            clouds.check_installed(self.sign_in)
        self._read_key()

    def prepare(self) -> None:
        self.check()
        sdk = import_module(self.sdk_name)
        for server in self.servers:
            timeout = sdk.Timeout(self._timeout, connect=min(self._timeout, 10))
            hooks = {"request": [partial(self.guard, server)]}
            http = sdk.DefaultAioHttpClient(timeout=timeout, event_hooks=hooks)
            # The SDK's own retries would multiply the engine's, and resend out-of-money errors.
            server.settings = {"max_retries": 0, "timeout": timeout, "http_client": http}
            # A cloud signs the headers, so `guard` cannot take these out later.
            private = keys.custom_headers(self.sdk_name) if self.cloud else {}
            server.settings["default_headers"] = dict.fromkeys([*_TELEMETRY, *private], sdk.omit)
        self.connect()

    def connect(self) -> None:
        for server in self.servers:
            if not self.cloud:
                key = partial(self.key_for, server)
                server.client = self.make_client(server.url, key, server.settings)
                continue
            address = {"base_url": server.url} if self._has_address else {}
            try:
                server.client = self.make_cloud_client(self.cloud, server.settings | address)
            except Exception as error:
                raise InputError(f"sign_in={self.cloud}: {error}") from error
            server.url = keys.bare(str(server.client.base_url))

    def is_home(self, url: str) -> bool:
        return self.provider.is_home(url) or not self.provider.names_an_api

    def make_client(self, url: str, key: GetKey, settings: dict[str, Any]) -> Any:
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=url, api_key=key, **settings)

    def make_cloud_client(self, cloud: str, settings: dict[str, Any]) -> Any:
        return clouds.openai_client(cloud, self.model, settings)

    def api_of(self, sent: Adapted) -> Api:
        return _RESPONSES if sent.uses_responses else _CHAT

    async def complete(self, request: Request) -> Reply:
        while True:  # this ends, since each turn drops one rejected parameter
            sent = self.dialect.adapted(request)
            api = self.api_of(sent)
            outcome = await self.post(api.route, api.request_body(self.model, sent))
            if not isinstance(outcome, Failure) or outcome.used_up_limit:
                reply = self.reply_in(outcome, request, sent)
                self.dialect.note_reply(sent, reply)
                return reply
            if not self.dialect.learn(outcome, request, sent):
                raise self.classified(outcome)

    def reply_in(self, body: Any, request: Request, sent: Adapted) -> Reply:
        """`body` may be the failure which says that the token limit was used up."""
        is_empty, read = isinstance(body, Failure), self.api_of(sent).read_reply
        if not is_empty:
            body = keys.without_keys(body, self._keys_used)
        try:
            reply = Reply("", "length") if is_empty else read(body, request.labels)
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
        if self.sign_in:
            advice = f"Check that the account of sign_in={self.sign_in} may use this model."
            return safe.classified(advice, self.servers[0].url)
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
        sdk = import_module(self.sdk_name)
        if isinstance(error, sdk.APIStatusError):
            return Failure.read(error.status_code, error.response.text, error.response.headers)
        if self.sign_in and not isinstance(error, sdk.APIError | TimeoutError):
            problem = f"sign_in={self.sign_in} failed: {self.scrubbed(str(error))}"
            raise CallError("stop", problem) from error
        if isinstance(error, TypeError | ValueError | InputError):  # not a fault of the network
            raise error
        cause = (error.__cause__ or error) if isinstance(error, sdk.APIError) else error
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

    async def post(self, route: str, body: dict[str, Any]) -> Any:
        """The body of the response, or a `Failure`."""
        now = monotonic()
        server = min(self.servers, key=lambda s: (s.left_out_until > now, s.in_flight, s.used_at))
        server.in_flight, server.used_at = server.in_flight + 1, now
        healthy = False
        try:
            async with self.time_limit():
                response = await self.send(server, "post", route, body=body)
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

    async def send(self, server: Server, method: str, route: str, **content: Any) -> Any:
        """Unlike the SDK's `create`, this spends no CPU on typed copies of the bodies."""
        import httpx2

        options = {"headers": server.settings["default_headers"]}  # or the SDK adds two again
        call = getattr(server.client, method)
        return await call(route, cast_to=httpx2.Response, options=options, **content)

    def _server(self, url: str, has_own_key: bool) -> Server:
        gets_key = not self.sign_in and (has_own_key or self.is_home(url))
        return Server(url, gets_key, self.sdk_provider.is_home(url))

    async def guard(self, server: Server, request: Any) -> None:
        """Sees each request as it leaves, also after a redirect."""
        if keys.is_redirected(request, server.client.base_url):
            keys.drop_private_headers(request)
        elif not (server.gets_account or self.cloud):
            own = keys.own_credentials(request, self.sdk_name)
            keys.drop_private_headers(request, keep=own)
            if not own:
                request.headers["authorization"] = f"Bearer {await self.key_for(server)}"
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self.sign_in and scheme == "Bearer":
            self._keys_used.add(token)

    async def key_for(self, server: Server) -> str:
        return (server.gets_key and self._read_key()) or _NO_KEY

    def _read_key(self) -> str:
        if not any(server.gets_key for server in self.servers):
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.key_is_needed:
            clouds_named = " or ".join(f"sign_in={name}" for name in self.provider.sign_ins)
            raise InputError(
                f"{self.key_variable} is not set. Put your API key in it; or, for a server of your "
                "own, give its address with base_url=http://HOST:PORT/v1 in --judge-args."
                + (clouds_named and f" To use a cloud account, give {clouds_named}.")
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{self.key_variable} holds characters that no key has. Copy it again."
            )
        self._key = key
        self._keys_used.add(key)
        return key


def _check_credentials(variable: str | None, sign_in: str | None, sign_ins: list[str]) -> None:
    if variable and not _is_variable(variable):
        raise InputError("api_key_env takes the name of an environment variable, not the key.")
    if sign_in and sign_in not in sign_ins:
        takes = f"takes {' or '.join(sign_ins)}" if sign_ins else "has no sign_in"
        raise InputError(f"this backend {takes}, so sign_in={sign_in} cannot be used.")
    if sign_in and variable:
        raise InputError("give either sign_in or api_key_env.")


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

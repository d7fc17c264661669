"""Azure OpenAI: `azure/DEPLOYMENT`."""

import os
import re
from contextlib import suppress
from typing import Any, Literal

from judgebench import CallError, InputError
from judgebench_plugins.backends.clouds import entra_tokens
from judgebench_plugins.backends.failures import Failure
from judgebench_plugins.backends.hosted import GetKey, Server
from judgebench_plugins.backends.keys import bare
from judgebench_plugins.backends.openai_batch import OpenAIBackend
from judgebench_plugins.backends.providers import Provider

_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"
_DATED_VERSION = "2025-04-01-preview"  # the o-series refuses those before 2024-12-01-preview


class AzureBackend(OpenAIBackend):
    """Uses the current address, `/openai/v1`.

    With a dated `api_version`, or where a gateway lacks that address, it uses the older one, which
    names the deployment in its path.
    """

    batch_root = ""
    provider = Provider(
        "",
        ("AZURE_OPENAI_API_KEY", _TOKEN_VARIABLE),
        # Not azure-api.net or azurewebsites.net, where the address's owner can read the key.
        (
            *(".openai.azure.com", ".openai.azure.us", ".openai.azure.cn"),
            *(".services.ai.azure.com", ".cognitiveservices.azure.com"),
            ".api.cognitive.microsoft.com",
        ),
        names_an_api=True,
        sign_ins={"entra": ""},
    )

    def __init__(
        self,
        model: str,
        base_url: str | list[str] | None = None,
        api_version: str | None = None,
        api_key_env: str | None = None,
        timeout: float = 600,
        cache_as: str | None = None,
        sign_in: str | None = None,
        api: Literal["chat", "responses"] | None = None,
    ) -> None:
        if not (endpoint := base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")):
            raise InputError(
                "azure needs the resource's address, such as https://NAME.openai.azure.com. "
                "Set AZURE_OPENAI_ENDPOINT, or give base_url=… in --judge-args."
            )
        given = [endpoint] if isinstance(endpoint, str) else endpoint
        resources = list(map(_resource, given))
        super().__init__(model, resources, api_key_env, timeout, cache_as, sign_in, api)
        self._is_token = bool(sign_in) or self.key_variable == _TOKEN_VARIABLE
        self._entra: GetKey | None = None
        self.key_is_needed = any(server.gets_key for server in self.servers)
        self._url_has_v1 = resources != [url.strip() for url in given]
        version = api_version or ("" if self._url_has_v1 else os.getenv("OPENAI_API_VERSION"))
        self._version = None if version in ("", "v1", "preview") else version

    def prepare(self) -> None:
        super().prepare()
        self._entra = entra_tokens(str(self.url)) if self.sign_in else None

    def is_home(self, url: str) -> bool:
        named = bare(_resource(os.environ.get("AZURE_OPENAI_ENDPOINT", "")))
        return named == url or super().is_home(url)

    async def key_for(self, server: Server) -> str:
        return await (self._entra() if self._entra else super().key_for(server))

    def make_client(self, url: str, key: GetKey, settings: dict[str, Any]) -> Any:
        from openai import AsyncAzureOpenAI, AsyncOpenAI

        if self._version:
            name = "azure_ad_token_provider" if self._is_token else "api_key"
            credential: dict[str, Any] = {name: key}
            return AsyncAzureOpenAI(
                azure_endpoint=url, api_version=self._version, **credential, **settings
            )
        return AsyncOpenAI(base_url=f"{url}/openai/v1", api_key=key, **settings)

    async def guard(self, server: Server, request: Any) -> None:
        await super().guard(server, request)
        bearer = request.headers.get("authorization", "")
        if bearer and not self._version and not self._is_token:
            request.headers["api-key"] = bearer.removeprefix("Bearer ")  # gateways read only this

    async def post(self, route: str, body: dict[str, Any]) -> Any:
        was_assumed = not self._version and not self._url_has_v1
        outcome = await super().post(route, body)
        is_absent = isinstance(outcome, Failure) and outcome.status == 404
        if (
            was_assumed
            and is_absent
            and not ("deployment" in outcome.signs or outcome.wants_responses)
        ):
            self._version = _DATED_VERSION
            self.connect()
            return await super().post(route, body)
        return outcome

    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        status = None
        with suppress(CallError):  # starting the job will then say what is wrong
            status = getattr(await self.call(self._client.files.retrieve(upload)), "status", None)
        if status in ("pending", "running"):
            raise CallError("busy", f"the file {upload} is still being processed")
        return await super().start_batch(upload, maybe_started)


def _resource(url: str) -> str:
    return re.sub(r"/openai/v1(/chat/completions)?/?$", "", url.strip())

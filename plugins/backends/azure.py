"""Azure OpenAI: `azure/DEPLOYMENT`."""

import os
import re
from contextlib import suppress
from typing import Any

from judgebench import CallError, InputError
from judgebench_plugins.backends.openai_batch import OpenAIBackend
from judgebench_plugins.backends.openai_chat import GetKey, Server
from judgebench_plugins.backends.openai_errors import Failure
from judgebench_plugins.backends.openai_keys import bare

_KEY_VARIABLE = "AZURE_OPENAI_API_KEY"
_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"
_DATED_VERSION = "2025-04-01-preview"  # the o-series refuses those before 2024-12-01-preview


class AzureBackend(OpenAIBackend):
    """Uses the current address, `/openai/v1`.

    With a dated `api_version`, or where a gateway lacks that address, it uses the older one, which
    names the deployment in its path.
    """

    batch_route = "/chat/completions"
    # Not azure-api.net or azurewebsites.net, where the address's owner can read the key.
    domains = (
        *(".openai.azure.com", ".openai.azure.us", ".openai.azure.cn", ".services.ai.azure.com"),
        *(".cognitiveservices.azure.com", ".api.cognitive.microsoft.com"),
    )

    def __init__(
        self,
        model: str,
        base_url: str | list[str] | None = None,
        api_version: str | None = None,
        api_key_env: str | None = None,
        timeout: float = 600,
        cache_as: str | None = None,
    ) -> None:
        if not (endpoint := base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")):
            raise InputError(
                "azure needs the resource's address, such as https://NAME.openai.azure.com. "
                "Set AZURE_OPENAI_ENDPOINT, or give base_url=… in --judge-args."
            )
        given = [endpoint] if isinstance(endpoint, str) else endpoint
        resources = list(map(_resource, given))
        super().__init__(model, resources, api_key_env, timeout, cache_as)
        has_token = _TOKEN_VARIABLE in os.environ and _KEY_VARIABLE not in os.environ
        self.key_variable = api_key_env or (_TOKEN_VARIABLE if has_token else _KEY_VARIABLE)
        self.key_is_needed = any(server.gets_key for server in self.servers)
        self._url_has_v1 = resources != [url.strip() for url in given]
        version = api_version or ("" if self._url_has_v1 else os.getenv("OPENAI_API_VERSION"))
        self._version = None if version in ("", "v1", "preview") else version

    def is_in_environment(self, url: str) -> bool:
        return bare(_resource(os.environ.get("AZURE_OPENAI_ENDPOINT", ""))) == url

    def make_client(self, url: str, key: GetKey, settings: dict[str, Any]) -> Any:
        from openai import AsyncAzureOpenAI, AsyncOpenAI

        if self._version:
            is_token = self.key_variable == _TOKEN_VARIABLE
            credential: dict[str, Any] = {"azure_ad_token_provider" if is_token else "api_key": key}
            return AsyncAzureOpenAI(
                azure_endpoint=url, api_version=self._version, **credential, **settings
            )
        return AsyncOpenAI(base_url=f"{url}/openai/v1", api_key=key, **settings)

    async def guard(self, server: Server, address: Any, request: Any) -> None:
        await super().guard(server, address, request)
        bearer = request.headers.get("authorization", "")
        if bearer and not self._version and self.key_variable != _TOKEN_VARIABLE:
            request.headers["api-key"] = bearer.removeprefix("Bearer ")  # gateways read only this

    async def post(self, body: dict[str, Any]) -> Any:
        was_assumed = not self._version and not self._url_has_v1
        outcome = await super().post(body)
        is_absent = isinstance(outcome, Failure) and outcome.status == 404
        if was_assumed and is_absent and "deployment" not in outcome.signs:
            self._version = _DATED_VERSION
            self.connect()
            return await super().post(body)
        return outcome

    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        status = None
        with suppress(CallError):  # starting the job will then say what is wrong
            status = getattr(await self._call(self._client.files.retrieve(upload)), "status", None)
        if status in ("pending", "running"):
            raise CallError("busy", f"the file {upload} is still being processed")
        return await super().start_batch(upload, maybe_started)


def _resource(url: str) -> str:
    return re.sub(r"/openai/v1(/chat/completions)?/?$", "", url.strip())

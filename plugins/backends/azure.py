"""Azure OpenAI: `azure/DEPLOYMENT`, on the route that names the deployment in its address."""

import os
from typing import Any
from urllib.parse import quote

from judgebench import InputError
from judgebench_plugins.backends.openai_batch import OpenAIBackend

_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"


class AzureBackend(OpenAIBackend):
    batch_route = "/chat/completions"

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
        has_token = _TOKEN_VARIABLE in os.environ and "AZURE_OPENAI_API_KEY" not in os.environ
        variable = api_key_env or (_TOKEN_VARIABLE if has_token else "AZURE_OPENAI_API_KEY")
        super().__init__(model, endpoint, variable, timeout, cache_as)
        self.route = f"/openai/deployments/{quote(model, safe='')}/chat/completions"
        self._api_version = api_version or os.environ.get("OPENAI_API_VERSION") or "2024-10-21"

    def make_client(self, url: str, key: str, settings: dict[str, Any]) -> Any:
        from openai import AsyncAzureOpenAI

        credential: dict[str, Any] = {
            "azure_ad_token" if self.key_variable == _TOKEN_VARIABLE else "api_key": key
        }
        return AsyncAzureOpenAI(
            azure_endpoint=url, api_version=self._api_version, **credential, **settings
        )

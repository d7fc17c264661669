"""Clients for `sign_in`. The clouds' own libraries find the credentials, and renew them."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import Any

from judgebench import InputError

ADDRESSES = {
    "bedrock": "https://bedrock-runtime.region.amazonaws.com",
    "vertex": "https://aiplatform.googleapis.com",
}
"""These stand for each cloud in the cache and the price list. The SDKs know the real ones."""
_MODULES = {"bedrock": "boto3", "vertex": "google.auth", "entra": "azure.identity"}


def check_installed(sign_in: str) -> None:
    module = _MODULES[sign_in]
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise InputError(
            f'sign_in={sign_in} needs {module}. In the checkout: pip install ".[cloud]"'
        )


def openai_client(cloud: str, model: str, settings: dict[str, Any]) -> Any:
    """`settings` may hold a `base_url`."""
    from openai import AsyncOpenAI
    from openai.providers import bedrock, vertex

    address = {"base_url": settings.pop("base_url")} if "base_url" in settings else {}
    provider = bedrock(**address) if cloud == "bedrock" else vertex(**address)
    client = AsyncOpenAI(provider=provider, **settings)
    if cloud == "vertex" and "/" in model and not address:  # the models of other publishers
        url = str(client.base_url).replace("/publishers/openai/v1", "/endpoints/openapi")
        return AsyncOpenAI(provider=vertex(base_url=url), **settings)
    return client


def anthropic_client(cloud: str, settings: dict[str, Any]) -> Any:
    from anthropic import AsyncAnthropicBedrock, AsyncAnthropicVertex

    return (AsyncAnthropicBedrock if cloud == "bedrock" else AsyncAnthropicVertex)(**settings)


def entra_tokens(url: str) -> Callable[[], Awaitable[str]]:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    country = next((end for end in ("us", "cn") if url.endswith(f".azure.{end}")), "com")
    scope = f"https://cognitiveservices.azure.{country}/.default"
    token, turn = get_bearer_token_provider(DefaultAzureCredential(), scope), asyncio.Lock()

    async def renewed() -> str:
        async with turn:  # or all the calls in flight would renew it at once
            return str(await asyncio.to_thread(token))

    return renewed

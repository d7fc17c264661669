"""Find a model's price in the package `genai-prices`, however its name is spelt."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from judgebench.engine.money import Price

# A name with a size, such as 12b, is that of an open model which imitates a closed one.
_CLOSED = re.compile(r"(?!.*\db\b)(gpt-(?!oss)|chatgpt|o[0-9]|claude|gemini|grok)")
_LOCAL_ENDINGS = (".local", ".localhost", ".localdomain", ".internal", ".lan", ".home.arpa", ".svc")
_BEDROCK_OWNER = re.compile(r"^([a-z-]+\.){1,2}(?=[a-z])")  # as in us.anthropic.claude-…
_ROUTING = re.compile(r":(nitro|floor|exacto)$")  # OpenRouter's, which choose among its hosts


def listed_price(model: str, url: str | None) -> Price | None:
    """The provider's price, or else that of the model's maker, as for a proxy.

    A local server has a price only for a closed model, since it must then be a proxy.
    """
    if model.endswith(":free"):  # the list would give the price of the paid one
        return None
    for name, provider in _spellings(_ROUTING.sub("", model.lower()), url):
        try:
            price = _price(name, provider, 10_000, _price(name, provider, 1_000_000))
        except LookupError:
            continue
        return price if price.input or price.output else None  # zero there means not known
    return None


def _spellings(model: str, url: str | None) -> Iterator[tuple[str, dict[str, str]]]:
    """Each name with where to look for it, the most exact first."""
    last = model.rpartition("/")[2]
    bare = _BEDROCK_OWNER.sub("", last)
    is_closed = _CLOSED.match(bare)
    if url and _is_local(url) and not is_closed:
        return
    if url:
        yield from ((name, {"provider_api_url": url}) for name in (model, last))
    if bare != last:
        yield last, {"provider_id": "aws"}
    if "/" in model:
        yield model, {"provider_id": "litellm"}  # which reads PROVIDER/MODEL
    yield model, {}
    if is_closed:  # an open model costs what its host asks, whatever its maker does
        yield re.sub(r"-v\d+(:\d+)?$", "", bare), {}


def _price(model: str, provider: dict[str, Any], size: int, long: Price | None = None) -> Price:
    """The rates for a prompt of `size` tokens."""
    from genai_prices import Usage, calc_price

    plain, written, read = (
        calc_price(Usage(input_tokens=size, **{kind: size}), model, **provider)
        for kind in ("output_tokens", "cache_write_tokens", "cache_read_tokens")
    )
    rates = (plain.input_price, plain.output_price, written.input_price, read.input_price)
    source = f"genai-prices, {plain.provider.name} {plain.model.id}"
    for_input, for_output, cache_write, cache_read = (float(r) * 1e6 / size for r in rates)
    return Price(for_input, for_output, source, cache_write, cache_read, long)


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_ENDINGS)

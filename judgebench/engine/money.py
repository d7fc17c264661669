"""Token estimates, prices, and the cap on spending."""

import asyncio
from dataclasses import dataclass
from math import ceil

from judgebench.errors import JudgebenchError
from judgebench.messages import Request
from judgebench.terminal import dollars

_TYPICAL_IMAGE_TOKENS = 1_000
_MOST_IMAGE_TOKENS = 50_000  # gpt-4o-mini bills up to 48,169 for one picture
_MOST_FRAMING_TOKENS = 50  # per message: roles, separators and a server's own preamble
_LONG_PROMPT = 128_000  # providers charge more from about here


def typical_input_tokens(request: Request) -> int:
    """About four bytes of UTF-8 to a token."""
    return sum(
        4 + ceil(_bytes(m.content) / 4) + _TYPICAL_IMAGE_TOKENS * len(m.images)
        for m in request.messages
    )


def most_input_tokens(request: Request) -> int:
    """An upper bound under any tokenizer: no token is shorter than a byte."""
    return _bytes(str(request.params)) + sum(
        _MOST_FRAMING_TOKENS + _bytes(m.content) + _MOST_IMAGE_TOKENS * len(m.images)
        for m in request.messages
    )


def most_output_tokens(request: Request) -> int | None:
    limit = request.params.get("max_completion_tokens") or request.params.get("max_tokens")
    return int(limit) if limit else None


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float
    source: str
    long_prompt: "Price | None" = None

    def of(self, input_tokens: int, output_tokens: int) -> float:
        rates = self.long_prompt if self.long_prompt and input_tokens > _LONG_PROMPT else self
        return (input_tokens * rates.input + output_tokens * rates.output) / 1e6

    def at_most(self, request: Request) -> float:
        return self.of(most_input_tokens(request), most_output_tokens(request) or 0)


def listed_price(model: str, url: str | None) -> Price | None:
    """The provider's price, or else that of the model's maker, as for a proxy."""
    from genai_prices import Usage, calc_price

    def rates(size: int, address: str | None) -> tuple[float, float, str]:
        usage = Usage(input_tokens=size, output_tokens=size)
        found = calc_price(usage, model, provider_api_url=address)
        source = f"genai-prices, {found.provider.name} {found.model.id}"
        per_million = 1e6 / size
        return (
            float(found.input_price) * per_million,
            float(found.output_price) * per_million,
            source,
        )

    for address in dict.fromkeys((url, None)):
        try:
            price = Price(*rates(10_000, address), Price(*rates(1_000_000, address)))
        except LookupError:
            continue
        return price if price.input or price.output else None  # zero there means not known
    return None


class BudgetReached(JudgebenchError):
    def __init__(self, cap: float, spent: float) -> None:
        super().__init__(
            f"the next call could take the cost past --max-cost {dollars(cap)}; "
            f"{dollars(spent)} is spent. Running again may spend as much again."
        )


class Budget:
    """Each call first sets aside the most that it could cost, so the cap holds in flight too."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self.spent = 0.0
        self._held = 0.0
        self._holders = 0
        self._settled = asyncio.Event()

    def try_hold(self, most: float) -> bool:
        if self.spent + self._held + most > self.cap:
            return False
        self._held += most
        self._holders += 1
        return True

    async def hold(self, most: float) -> None:
        while not self.try_hold(most):
            if not self._holders:
                raise BudgetReached(self.cap, self.spent)
            self._settled.clear()
            await self._settled.wait()

    def settle(self, held: float, cost: float) -> None:
        self._holders -= 1
        self._held = self._held - held if self._holders else 0.0
        self.spent += cost
        self._settled.set()

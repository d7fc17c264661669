"""Token estimates, prices, and the cap on spending."""

import asyncio
from dataclasses import dataclass
from math import ceil

from judgebench.errors import JudgebenchError
from judgebench.records.messages import Reply, Request
from judgebench.terminal import dollars

_TYPICAL_IMAGE_TOKENS = 1_000
_MOST_IMAGE_TOKENS = 50_000  # gpt-4o-mini bills up to 48,169 for one picture
_MOST_FRAMING_TOKENS = 50  # per message: roles, separators and a server's own preamble
_LONG_PROMPT = 128_000  # providers charge more from about here
_CACHE_WRITE_FACTOR = 1.25  # at OpenAI and Anthropic; assumed for a price that the user gives
_LEAST_LIMIT = 16  # a smaller limit may have to be raised to this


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
    cache_write: float = 0.0
    """For input that the provider writes to its prompt cache."""
    cache_read: float = 0.0
    long_prompt: "Price | None" = None

    def of(
        self,
        input_tokens: int,
        output_tokens: int,
        cache_write_tokens: int = 0,
        cache_read_tokens: int = 0,
    ) -> float:
        """What the provider's prompt cache wrote and read is part of `input_tokens`."""
        rates = self.long_prompt if self.long_prompt and input_tokens > _LONG_PROMPT else self
        surcharge = cache_write_tokens * max(0.0, rates.cache_write - rates.input)
        discount = min(cache_read_tokens, input_tokens) * (rates.input - rates.cache_read)
        for_input = input_tokens * rates.input + surcharge - discount
        return (for_input + output_tokens * rates.output) / 1e6

    def of_reply(self, request: Request, reply: Reply) -> float:
        """Where the server reports no usage, it is estimated."""
        output = reply.output_tokens
        if output is None:
            is_cut = reply.finish_reason == "length"
            output = (is_cut and most_output_tokens(request)) or len(reply.text) // 4
        read = reply.input_tokens or typical_input_tokens(request)
        return self.of(read, output, reply.cache_write_tokens, reply.cache_read_tokens)

    def at_most(self, request: Request) -> float:
        read = most_input_tokens(request)
        return self.of(read, most_output_tokens(request) or 0, cache_write_tokens=read)


def given_price(input_price: float, output_price: float, source: str) -> Price:
    """Discounts for cached input differ too much between providers to assume one."""
    return Price(input_price, output_price, source, _CACHE_WRITE_FACTOR * input_price, input_price)


def check_within_limit(name: str, request: Request, reply: Reply) -> None:
    """The cap rests on the token limit, so it cannot be kept on a server that bills past it."""
    limit, billed = most_output_tokens(request), reply.output_tokens or 0
    if limit and billed > limit + _LEAST_LIMIT:
        raise JudgebenchError(
            f"{name} billed {billed:,} output tokens for a call limited to {limit:,}, so "
            "--max-cost cannot be kept. Set max_tokens above what it really uses, or drop "
            "--max-cost and set a spending limit with the provider."
        )


class BudgetReached(JudgebenchError):
    def __init__(self, cap: float, spent: float) -> None:
        super().__init__(
            f"the next call could take the cost past --max-cost {dollars(cap)}; "
            f"{dollars(spent)} is spent. Running again may spend as much again."
        )


class Budget:
    """Each call first sets aside the most that it could cost, so the cap holds in flight too."""

    def __init__(self, cap: float, spent: float = 0.0) -> None:
        self.cap = cap
        self.spent = spent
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

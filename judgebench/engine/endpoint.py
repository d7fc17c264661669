"""A judge or model as the engine knows it: a backend with its parameters, limits and price."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgebench.engine.cache import request_key
from judgebench.engine.money import Price, given_price
from judgebench.engine.prices import listed_price
from judgebench.hooks.backend import Backend
from judgebench.records.messages import Request


@dataclass(frozen=True)
class Limits:
    """The options in `--judge-args` and `--model-args` that are for the engine."""

    rpm: float | None = None
    tpm: float | None = None
    max_retries: int = 5
    patience: float = 90.0
    """How many seconds to keep trying when nothing gets through."""
    input_price: float | None = None
    output_price: float | None = None


@dataclass
class Endpoint:
    name: str
    backend: Backend
    params: Mapping[str, Any] = field(default_factory=dict)
    """The user's parameters, which beat the task's."""
    limits: Limits = field(default_factory=Limits)
    flag: str = "--judge-args"
    limit_is_fixed: bool = False
    """Whether the user set the token limit, which then gets no room for reasoning added."""
    seed: int = 0
    """Goes into the cache key. 0 if the backend's identity holds the seed already."""
    run_id: str = ""
    """For `--model`. Answers are cached for one run, since the model may change between runs."""
    reuses: bool = False
    """Whether it may take the latest answers of any run."""
    alias: str = ""
    """The NAME of `--model NAME=BACKEND/MODEL`."""

    def key(self, request: Request) -> str:
        run = self.run_id and f" in run {self.run_id}"
        return request_key(self.backend.identity + run, request, self.seed)

    def latest_key(self, request: Request) -> str:
        """Where the latest reply of any run is kept."""
        return request_key(self.backend.identity, request, self.seed)

    @property
    def is_judge(self) -> bool:
        return self.flag == "--judge-args"

    @property
    def model(self) -> str:
        return self.name.partition("/")[2]

    @property
    def label(self) -> str:
        """What its answers are called."""
        return self.alias or self.model or self.name

    @property
    def identity(self) -> str:
        return self.backend.identity

    @property
    def address(self) -> str:
        """What a request for it has in `to`. A judge may also be the model that answers."""
        return self.name if self.is_judge else f"model {self.alias or self.name}"

    def merged_params(self, task_params: Mapping[str, Any]) -> dict[str, Any]:
        """A parameter that the user set to null is left out."""
        merged = {**task_params, **self.params}
        if merged.get("max_completion_tokens"):
            merged.pop("max_tokens", None)
        return {name: value for name, value in merged.items() if value is not None}

    @cached_property
    def price(self) -> Price | None:
        if self.limits.input_price is not None and self.limits.output_price is not None:
            return given_price(self.limits.input_price, self.limits.output_price, self.flag)
        if self.backend.free:
            return Price(0, 0, "runs locally")
        return listed_price(self.model, self.backend.url)

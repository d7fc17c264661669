"""`--dry-run`: count the calls that are not cached, and what they would cost."""

from collections import Counter, defaultdict
from typing import Any

from judgebench.contracts import BatchBackend
from judgebench.engine import money
from judgebench.engine.endpoint import Endpoint
from judgebench.messages import IMAGINED, Reply, Request
from judgebench.runs.planning import Plan

TYPICAL_OUTPUT_TOKENS = 250  # the recorded GPT-4 judgments average 150 to 290, by task


class Estimator:
    """Stands in for the calls. Replies are made up, so that what follows them can be counted."""

    def __init__(self, plan: Plan, in_batches: set[str]) -> None:
        self._in_batches = in_batches
        self._plan = plan
        self._endpoints = {endpoint.address: endpoint for endpoint in plan.endpoints}
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._seen: set[str] = set()
        self._has_rounds = any(task.has_rounds for task in plan.tasks)
        self._samples = False
        self._example: Request | None = None

    def __call__(self, key: str, request: Request) -> Reply | None:
        limit = 1 if request.labels else money.most_output_tokens(request)
        output = min(limit or TYPICAL_OUTPUT_TOKENS, TYPICAL_OUTPUT_TOKENS)
        is_new = key not in self._seen and key not in self._in_batches
        self._seen.add(key)
        if is_new:
            self._example = self._example or request
            tokens = money.typical_input_tokens(request)
            self._totals[request.to].update(
                calls=1, input=tokens, output=output, most=limit or 0, unlimited=not limit
            )
        text = key.ljust(4 * output, ".")  # distinct, as real replies would be
        if self._endpoints[request.to] is self._plan.model:
            return Reply(text)
        self._samples |= request.labels_optional
        return Reply(text, IMAGINED) if self._has_rounds else None

    def estimate(self, cached: int) -> dict[str, Any]:
        whole = sum(self._totals.values(), Counter[str]())
        return {
            "calls": whole["calls"],
            "cached": cached,
            "in_batches": len(self._seen & self._in_batches),
            "input_tokens": whole["input"],
            "output_tokens": whole["output"],
            "max_output_tokens": None if whole["unlimited"] else whole["most"],
            "cost_usd": self._cost("output"),
            "max_cost_usd": None if whole["unlimited"] else self._cost("most"),
            "by_endpoint": {
                address: {"calls": totals["calls"], "price": self._price(self._endpoints[address])}
                for address, totals in self._totals.items()
            },
            "has_rounds": self._has_rounds,
            "may_sample": self._samples,
            "example": self._example and request_json(self._example),
        }

    def _cost(self, output: str) -> float | None:
        cost = 0.0
        for address, totals in self._totals.items():
            endpoint = self._endpoints[address]
            if (price := endpoint.price) is None:
                return None
            full = (totals["input"] * price.input + totals[output] * price.output) / 1e6
            cost += full * (1 - self._discount(endpoint))
        return cost

    def _discount(self, endpoint: Endpoint) -> float:
        backend = endpoint.backend
        batched = self._plan.options.batch and isinstance(backend, BatchBackend)
        return backend.batch_discount if batched else 0.0  # type: ignore[attr-defined]

    def _price(self, endpoint: Endpoint) -> str:
        if (price := endpoint.price) is None:
            return f"no known price; give {endpoint.flag} input_price=…,output_price=…"
        if not price.input and not price.output:
            return f"free ({price.source})"
        off = (
            f", less {self._discount(endpoint):.0%} in a batch" if self._discount(endpoint) else ""
        )
        rates = f"${price.input:g} in and ${price.output:g} out per million tokens"
        return f"{rates} ({price.source}){off}"


def request_json(request: Request) -> dict[str, Any]:
    messages = [
        {"role": m.role, "content": m.content, "images": len(m.images)} for m in request.messages
    ]
    return {
        "to": request.to,
        "messages": messages,
        "params": dict(request.params),
        "labels": request.labels,
    }

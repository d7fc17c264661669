"""`--dry-run`: count the calls that are not cached, and what they would cost."""

from collections import Counter, defaultdict
from typing import Any

from judgebench.engine import money
from judgebench.engine.driver import Engine
from judgebench.engine.endpoint import Endpoint
from judgebench.hooks.backend import BatchBackend
from judgebench.records.messages import IMAGINED, ReadRequest, Reply, Request
from judgebench.runner.planning import Plan

TYPICAL_OUTPUT_TOKENS = 250  # the recorded GPT-4 judgments average 150 to 290, by task
TYPICAL_REASONING_TOKENS = 1_300  # reported for gpt-5 on a small prompt


class Estimator:
    """Stands in for the calls. Replies are made up, so that what follows them can be counted."""

    def __init__(self, plan: Plan, engine: Engine, in_batches: set[str]) -> None:
        self._callers = engine.callers
        self._in_batches = in_batches
        self._plan = plan
        self._endpoints = {endpoint.address: endpoint for endpoint in plan.run.endpoints}
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._seen: set[str] = set()
        # Without tasks, as in `tune`, any reply may lead to more calls.
        self._has_rounds = any(task.has_rounds for task in plan.tasks) or not plan.tasks
        self._samples = False
        self._example: Request | None = None

    def __call__(self, key: str, request: Request) -> Reply | None:
        limit = 1 if request.labels else money.most_output_tokens(request)
        output = min(limit or TYPICAL_OUTPUT_TOKENS, TYPICAL_OUTPUT_TOKENS)
        is_new = key not in self._seen and key not in self._in_batches
        self._seen.add(key)
        if is_new:
            self._count(request, output, limit)
        text = key.ljust(4 * output, ".")  # distinct, as real replies would be
        if not self._endpoints[request.to].is_judge:
            return Reply(text)
        self._samples |= request.labels_optional and not self._will_sample(request)
        return Reply(text, IMAGINED) if self._has_rounds else None

    def _will_sample(self, request: Request) -> bool:
        """Reasoning that cannot be turned off leaves no probabilities."""
        if not self._endpoints[request.to].backend.gives_probabilities:
            return True
        reasoning = self._callers[request.to].reasoning
        return bool(reasoning.known.reasons and not reasoning.allowance(request).switch)

    def _count(self, request: Request, visible: int, limit: int | None) -> None:
        reasoning = self._callers[request.to].reasoning
        allowance, known = reasoning.allowance(request), reasoning.known
        self._example = self._example or reasoning.applied(request, allowance)
        most = limit and limit + allowance.room
        thought = 0
        if known.reasons and not allowance.switch:
            thought = known.typical_tokens or TYPICAL_REASONING_TOKENS
        output = min(visible + thought, most or visible + thought)
        is_unknown = known.reasons is None and self._endpoints[request.to].backend.writes
        may_grow = is_unknown and not reasoning.limit_is_fixed
        one = Counter(
            calls=1,
            input=money.typical_input_tokens(request),
            output=output,
            reasoning=output - visible,
            if_reasoning=output + TYPICAL_REASONING_TOKENS * may_grow,
            most=most or 0,
            unlimited=not limit,
        )
        times = 1
        if isinstance(request, ReadRequest) and request.labels and self._will_sample(request):
            times = max(request.samples, 1)
        self._totals[request.to].update({name: times * number for name, number in one.items()})

    def estimate(self, cached: int, app_calls: int = 0) -> dict[str, Any]:
        whole = sum(self._totals.values(), Counter[str]())
        return {
            "calls": whole["calls"],
            "cached": cached,
            **({"app_calls": app_calls} if app_calls else {}),
            "in_batches": len(self._seen & self._in_batches),
            "input_tokens": whole["input"],
            "output_tokens": whole["output"],
            "reasoning_tokens": whole["reasoning"],
            "if_reasoning": self._if_reasoning(whole),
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

    def _if_reasoning(self, whole: Counter[str]) -> dict[str, Any] | None:
        """For models that have not been called yet, since a name does not tell."""
        if whole["if_reasoning"] == whole["output"]:
            return None
        return {"output_tokens": whole["if_reasoning"], "cost_usd": self._cost("if_reasoning")}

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
        batched = self._plan.run.options.batch and isinstance(backend, BatchBackend)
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
        {"role": m.role, "content": m.text, "images": len(m.images)} for m in request.messages
    ]
    return {
        "to": request.to,
        "messages": messages,
        "params": dict(request.params),
        "labels": request.labels,
    }

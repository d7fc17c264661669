"""Read a score from the probabilities of the reply's first token."""

from collections.abc import Mapping
from math import exp
from typing import Any

from judgebench import InputError, Parser, Reply, Unreadable


class ProbabilityParser(Parser):
    """The mean of the labels' values, weighted by their probabilities.

    By default `yes` is the top of the task's scale, and `no` the bottom.
    """

    def __init__(
        self, labels: dict[str, float] | None = None, scale: tuple[float, float] = (1, 10)
    ) -> None:
        values = labels or {"yes": scale[1], "no": scale[0]}
        if len(set(values.values())) < 2:
            raise InputError("`labels` needs at least two labels, with different values.")
        self.labels = tuple(values)
        self.scale = (min(values.values()), max(values.values()))
        self._exact = values
        self._any_case = {label.lower(): value for label, value in values.items()}

    def request_params(self) -> Mapping[str, Any]:
        return {"max_tokens": 1}

    def read(self, reply: Reply) -> float:
        total = weight = 0.0
        for token, logprob in (reply.logprobs or {}).items():
            value = self._exact.get(token.strip(), self._any_case.get(token.strip().lower()))
            if value is not None:
                total += exp(logprob) * value
                weight += exp(logprob)
        if not weight:
            raise Unreadable(f"its likeliest first tokens include none of {', '.join(self.labels)}")
        return total / weight


class LikeliestParser(Parser):
    """The one of `labels` that is most probable as the first token."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = tuple(labels)

    def request_params(self) -> Mapping[str, Any]:
        return {"max_tokens": 1}

    def read(self, reply: Reply) -> str:
        found = {t: p for t, p in (reply.logprobs or {}).items() if t.strip() in self.labels}
        if not found:
            raise Unreadable(f"its likeliest first tokens include none of {', '.join(self.labels)}")
        return max(found, key=found.__getitem__).strip()

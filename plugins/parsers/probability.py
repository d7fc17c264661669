"""Read a result from the probabilities of the reply's first token."""

import re
from collections.abc import Mapping, Sequence
from math import exp
from typing import Any

from judgebench import InputError, Parser, Reply, Unreadable

_FIRST_WORD = re.compile(r"""(?:[\w* -]{1,30}:)?[\s*`"'(\[]{0,20}(\w{1,40}(?:\.[0-9]{1,6})?)""")
_LEAST_SHARE = 0.1  # with less, the judge was about to say something else


class ProbabilityParser(Parser):
    """The mean of the labels' values, weighted by their probabilities.

    By default `yes` is the top of the task's scale, and `no` the bottom. A list of numbers stands
    for itself. Unless `exact`, a token counts whatever its case and the spaces around it.
    """

    def __init__(
        self,
        labels: dict[str, float] | list[int] | None = None,
        samples: int = 0,
        exact: bool = False,
        scale: tuple[float, float] = (1, 10),
    ) -> None:
        if isinstance(labels, list):
            labels = {str(number): number for number in labels}
        values = labels or {"yes": scale[1], "no": scale[0]}
        if len(set(values.values())) < 2:
            raise InputError("`labels` needs at least two labels, with different values.")
        if samples < 0 or samples == 1:
            raise InputError("`samples` must be 0, to need probabilities, or at least 2.")
        self.labels, self.samples = tuple(values), samples
        self.scale: tuple[float, float] = (min(values.values()), max(values.values()))
        self._values, self._exact = values, exact
        self._any_case = {label.lower(): value for label, value in values.items()}

    def request_params(self) -> Mapping[str, Any]:
        # Only at temperature 1 does the mean of samples estimate the weighted mean.
        return {"max_tokens": 1, **({"temperature": 1} if self.samples else {})}

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        if not reply.logprobs and self.samples:
            word = _FIRST_WORD.match(reply.text)
            if word and (value := self._value(word[1])) is not None:
                return value
            raise Unreadable(f"it starts with none of {', '.join(self.labels)}")
        found = [(self._value(token), p) for token, p in (reply.logprobs or {}).items()]
        weighed = [(value, exp(min(p, 0))) for value, p in found if value is not None]
        weight = _weight_of_labels([p for _, p in weighed], reply, self.labels)
        mean = sum(value * p for value, p in weighed) / weight
        return min(max(mean, self.scale[0]), self.scale[1])  # rounding can step outside

    def _value(self, token: str) -> float | None:
        if self._exact:
            return self._values.get(token)
        return self._values.get(token.strip(), self._any_case.get(token.strip().lower()))


class LikeliestParser(Parser):
    """The one of `labels` that is most probable as the first token. A mapping renames them."""

    def __init__(self, labels: list[str] | dict[str, str]) -> None:
        self._readings = labels if isinstance(labels, dict) else {label: label for label in labels}
        self.labels = tuple(self._readings)

    def request_params(self) -> Mapping[str, Any]:
        return {"max_tokens": 1}

    def placeholder(self, text: str) -> str:
        return self._readings[self.labels[0]]

    def read(self, reply: Reply) -> str:
        found = {t: p for t, p in (reply.logprobs or {}).items() if t.strip() in self.labels}
        _weight_of_labels([exp(min(p, 0)) for p in found.values()], reply, self.labels)
        return self._readings[max(found, key=found.__getitem__).strip()]


def _weight_of_labels(probabilities: Sequence[float], reply: Reply, labels: Sequence[str]) -> float:
    weight, seen = sum(probabilities), sum(exp(min(p, 0)) for p in (reply.logprobs or {}).values())
    if not weight > _LEAST_SHARE * seen:
        raise Unreadable(f"its first token is hardly ever one of {', '.join(labels)}")
    return weight

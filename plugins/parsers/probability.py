"""Read a result from the probabilities of the reply's first token."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp
from typing import Any, TypeVar

from judgebench import InputError, Parser, Reply, Unreadable
from judgebench_plugins.parsers.text import (
    Graded,
    after_thinking,
    attributed_lines,
    is_cut,
    plain_characters,
)
from judgebench_plugins.parsers.wording import after_verdict, announces, denies, may_conclude

T = TypeVar("T")

_FIRST_WORD = re.compile(r"""(?:[\w* -]{1,30}:)?[\s*`"'(\[]{0,20}(\w{1,40}(?:\.[0-9]{1,6})?)""")
_ANSWER = re.compile(r"(?:(?:final )?(?:answer|verdict|result|label):)?")
_WORD = re.compile(r"\w+")
_CONTEXT = 200
_LEAST_SHARE = 0.1  # with less, the judge was about to say something else
_NEGLIGIBLE = 0.02


class ProbabilityParser(Parser):
    """The mean of the labels' values, weighted by their probabilities.

    By default `yes` is the top of the task's scale, and `no` the bottom. A list of numbers stands
    for itself. Unless `exact`, a token counts whatever its case and the spaces around it.
    Without probabilities, the label that the reply starts with is read as one sample.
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
        if not reply.logprobs:
            value = self._value(_first_word(reply, self.labels))
            if value is None:
                raise Unreadable(f"it starts with none of {', '.join(self.labels)}")
            return value
        values = {token: self._value(self._whole(token, reply)) for token in reply.logprobs}
        weights = _weights(values, reply, self.labels)
        mean = sum(value * p for value, p in weights.items()) / sum(weights.values())
        return min(max(mean, self.scale[0]), self.scale[1])  # rounding can step outside

    def _whole(self, token: str, reply: Reply) -> str:
        """The label that a token stands for. Some tokenizers write "10" as "1" and then "0"."""
        start, logprobs = token.strip(), reply.logprobs or {}
        longer = _extensions(start, self.labels) if start in self._values else []
        if not longer or set(longer) & {other.strip() for other in logprobs}:
            return token
        written = _FIRST_WORD.match(reply.text)
        is_ended = reply.finish_reason != "length" or len(reply.text.strip()) > len(start)
        if written and written[1] in (start, *longer) and is_ended:
            return written[1]
        # The second token was not seen. The other labels show at which end the judge is.
        others = [(self._value(t), exp(p)) for t, p in logprobs.items() if t.strip() != start]
        weighed = [(value, p) for value, p in others if value is not None and p > 0]
        if weighed:
            centre = sum(value * p for value, p in weighed) / sum(p for _, p in weighed)
            ends = sorted((abs(self._values[name] - centre), name) for name in (start, *longer))
            if 2 * ends[0][0] <= ends[1][0]:
                return ends[0][1]
        if exp(logprobs[token]) < _NEGLIGIBLE:
            return ""
        raise Unreadable(f"its {start} may be the start of {longer[0]}; set judge.max_tokens=3")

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
        if not reply.logprobs:
            word = _first_word(reply, self.labels).lower()
            if named := [label for label in self.labels if label.lower() == word]:
                return self._readings[named[0]]
            raise Unreadable(f"it starts with none of {', '.join(self.labels)}")
        any_case = {label.lower(): label for label in self.labels} | {x: x for x in self.labels}
        readings = {
            t: any_case.get(t.strip(), any_case.get(t.strip().lower())) for t in reply.logprobs
        }
        weights = _weights(readings, reply, self.labels)
        return self._readings[max(weights, key=weights.__getitem__)]


def _first_word(reply: Reply, labels: Sequence[str]) -> str:
    """The word that is the reply's first line, but for a short label or a reason."""
    lines = attributed_lines(replace(reply, finish_reason="stop"))
    text = after_thinking(plain_characters(reply.text), reply).strip()
    if not lines or not (word := _FIRST_WORD.match(text)):
        return ""
    may_go_on = is_cut(reply) and word.end() == len(text)
    if may_go_on and _extensions(word[1], labels):
        return ""
    before = text[: word.start(1)].lower().replace("*", "").strip("`'\"([ \n")
    after = _after(text, word)
    # Any short label may name a number, but "Incorrect: yes" is no yes.
    is_named = announces(before) if word[1].isdigit() else _ANSWER.fullmatch(before)
    is_ended = after_verdict(after.partition("\n")[0].removeprefix(f"/{labels[-1]}")) is not None
    is_overruled = _is_denied(after) or (len(lines) > 1 and may_conclude(lines[-1].text))
    if is_overruled or not (is_named and is_ended and lines[0].is_own):
        return ""
    return "" if Graded(reply).are_quoted(word[1], lines[0], True, before) else word[1]


def _after(text: str, word: re.Match[str]) -> str:
    return text[word.end() :][:_CONTEXT].lower().replace("*", "").lstrip("`]")


def _is_denied(after: str) -> bool:
    return after.startswith("?") or denies(after.lstrip(" \r\n.,:"))


def _extensions(start: str, labels: Sequence[str]) -> list[str]:
    """The numbers among the labels that begin with this one."""
    return [x for x in labels if start.isdigit() and x != start and x.startswith(start)]


def _weights(
    readings: Mapping[str, T | None], reply: Reply, labels: Sequence[str]
) -> dict[T, float]:
    """The probability of each reading, given the reading of each token."""
    weights: defaultdict[T, float] = defaultdict(float)
    other_word = seen = 0.0
    for token, logprob in (reply.logprobs or {}).items():
        seen += (probability := exp(min(logprob, 0)))
        if (reading := readings[token]) is not None:
            weights[reading] += probability
        elif any(map(str.isalnum, token)):  # an unknown word, which may mean no
            other_word = max(other_word, probability)
    if not (weight := sum(weights.values())) > _LEAST_SHARE * seen:
        raise Unreadable(f"its first token is hardly ever one of {', '.join(labels)}")
    if other_word > weight + 1e-9:
        raise Unreadable(f"another first word is likelier than all of {', '.join(labels)}")
    text = plain_characters(reply.text).strip()
    word = _WORD.match(text)
    if word and readings.get(word[0]) is not None and _is_denied(_after(text, word)):
        raise Unreadable("it takes its first word back")
    return weights

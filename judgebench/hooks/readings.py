"""Check that a parser's reading is of the kind that a protocol needs."""

from collections.abc import Mapping, Sequence
from math import isfinite
from string import ascii_uppercase

from judgebench.errors import InputError
from judgebench.records.cases import Call
from judgebench.records.rubrics import Class

SIDES = {"A>>B": 1.0, "A": 1.0, "tie": 0.5, "B": 0.0, "B>>A": 0.0}


def number(call: Call) -> float:
    if not _is_number(call.reading):
        raise _mismatch(call, "a number", "rating")
    value: float = call.reading
    return value


def score(call: Call) -> float | dict[str, float]:
    if isinstance(call.reading, dict) and all(map(_is_number, call.reading.values())):
        return call.reading
    return number(call)


def two_numbers(call: Call) -> list[float]:
    if (
        isinstance(pair := call.reading, list | tuple)
        and len(pair) == 2
        and all(map(_is_number, pair))
    ):
        return list(pair)
    raise _mismatch(call, "two numbers", "score_pair")


def side(call: Call) -> float:
    """The share of the answer shown first: 1 if it wins, half for a tie, or its probability."""
    if _is_number(call.reading) and 0 <= call.reading <= 1:
        return float(call.reading)
    if not isinstance(call.reading, str) or call.reading not in SIDES:
        raise _mismatch(call, "A, B, tie or a probability", "verdict")
    return SIDES[call.reading]


def winner(call: Call) -> str:
    """The model that the reading's position stands for, or `tie`."""
    return "tie" if (first := side(call)) == 0.5 else call.order[first < 0.5]


def texts(call: Call) -> list[str]:
    if not isinstance(call.reading, list) or not all(isinstance(x, str) for x in call.reading):
        raise _mismatch(call, "a list", "list")
    return list(call.reading)


def ranked(call: Call) -> list[str]:
    """The models that a list of letters stands for."""
    places = dict(zip(ascii_uppercase, call.order, strict=False))
    if not isinstance(call.reading, list) or not all(str(x) in places for x in call.reading):
        raise _mismatch(call, "the letters of answers", "ranking")
    return [places[letter] for letter in call.reading]


def class_named(name: str, classes: Sequence[Class]) -> Class:
    if found := next((one for one in classes if one.is_called(name)), None):
        return found
    names = ", ".join(one.name for one in classes) or "none"
    raise InputError(f"{name!r} is not one of the task's `classes`. It has: {names}.")


def class_path(call: Call, classes: Sequence[Class]) -> str:
    """The reading as one of the task's classes. If the task has none, it is its own class."""
    if isinstance(call.reading, str):
        found = (one.path for one in classes if one.is_called(call.reading))
        if path := next(found, None) if classes else call.reading:
            return path
    raise _mismatch(call, "one of the task's classes", "label")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _mismatch(call: Call, needed: str, parser: str) -> InputError:
    return InputError(
        f"the task's protocol needs {needed}, but its parser read {call.reading!r}. "
        f"Use a parser that fits, such as `{parser}`."
    )


def higher_scored(scores: Mapping[str, float], tie_margin: float) -> str:
    first, second = scores.values()
    return (
        "tie" if abs(first - second) <= tie_margin + 1e-9 else max(scores, key=scores.__getitem__)
    )

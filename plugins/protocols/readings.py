"""Check that a parser's reading is of the kind that a protocol needs."""

from math import isfinite

from judgebench import Call, InputError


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


def winner(call: Call) -> str:
    """The model that the reading's position stands for, or `tie`."""
    if call.reading not in ("A", "B", "tie"):
        raise _mismatch(call, "A, B or tie", "verdict")
    return {"A": call.order[0], "B": call.order[1], "tie": "tie"}[call.reading]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _mismatch(call: Call, needed: str, parser: str) -> InputError:
    return InputError(
        f"the task's protocol needs {needed}, but its parser read {call.reading!r}. "
        f"Use a parser that fits, such as `{parser}`."
    )

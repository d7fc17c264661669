"""The errors that users and plugins see, and helpers for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal


class JudgebenchError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 3


class InputError(JudgebenchError):
    """Wrong usage or input. The message says where, and what to do."""

    exit_code = 2


class WillFailAgain(JudgebenchError):
    """The same command would pay for the same failure. The message says what to change."""


class Unreadable(Exception):
    """Raised by a parser: the reply holds no usable result. The message gives the reason."""


class CaseFailed(Exception):
    """Raised inside a protocol: the case has no verdict. The message gives the reason."""


Remedy = Literal[
    "throttled",
    "busy",
    "retry",
    "crashed",
    "fail",
    "too_long",
    "rejected",
    "limit_too_high",
    "stop",
]


class CallError(Exception):
    """Raised by a backend. `remedy` tells the engine what to do:

    - `throttled`: send more slowly, and retry.
    - `busy`: keep fewer calls in flight, and retry.
    - `retry`: a passing fault.
    - `crashed`: as `retry`, but the prompt may be the cause, so a few do not mean an outage.
    - `fail`: this request can never succeed, but others can.
    - `too_long`: as `fail`, unless it can be made smaller: a lower token limit, or a smaller job.
    - `rejected`: as `fail`, for an unknown reason; the run stops if nothing else works either.
    - `limit_too_high`: as `rejected`, unless a lower token limit works.
    - `stop`: no request will succeed until the user acts.

    `maybe_billed` marks a call that may cost money though no reply came, such as a timeout.
    """

    def __init__(
        self,
        remedy: Remedy,
        message: str,
        retry_after: float | None = None,
        maybe_billed: bool = False,
    ) -> None:
        super().__init__(remedy, message, retry_after, maybe_billed)  # all of them, for pickle
        self.remedy = remedy
        self.message = message
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed

    @property
    def turned_away(self) -> bool:
        """Whether the server never looked at the request, which is then not to blame."""
        return self.remedy in ("throttled", "busy") and not self.maybe_billed

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.remedy in ("throttled", "busy", "retry", "crashed")

    def __str__(self) -> str:
        return self.message


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: its near misses, or else all known names."""
    names = sorted(known)
    if close := get_close_matches(name.lower(), names, n=3):
        return f"Did you mean {' or '.join(close)}?"
    return f"Choose from: {listed(names, most=25)}." if names else "There are none to choose from."


def listed(things: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    texts = [one_line(str(thing)) for thing in things]
    rest = f"{separator}and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest


def one_line(text: str) -> str:
    return text.translate({0x0A: "\\n", 0x2028: "\\u2028", 0x2029: "\\u2029"})


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun[:-1] + 'ies' if noun.endswith('ly') else noun + 's'}"

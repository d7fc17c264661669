"""Figures and tables, as aggregators give them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, log10
from typing import TYPE_CHECKING, Any

from judgebench.records.cases import Judgment

if TYPE_CHECKING:
    from judgebench.stats import Estimate

_ROUNDING_ERROR = 1e-11


@dataclass(frozen=True)
class Figure:
    """One number about one model, with the counts of the cases behind it."""

    model: str
    metric: str
    estimate: "Estimate"
    n: int
    failed: int = 0
    missing: int = 0
    headline: bool = False
    """Whether this is a figure to report."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """More fields for its row of results.json, such as `p` or `rank`."""
    extremes: "Callable[[], Sequence[Figure] | None] | None" = field(
        default=None, repr=False, compare=False
    )
    """Gives this figure with the unscored cases at each end of the scale, as `Measure.at_ends`."""

    @classmethod
    def over(
        cls,
        judgments: Iterable[Judgment],
        model: str,
        metric: str,
        estimate: "Estimate",
        headline: bool = False,
    ) -> "Figure":
        """A figure whose counts are those of `judgments`."""
        counts = {"ok": 0, "failed": 0, "missing": 0}
        for judgment in judgments:
            counts[judgment.status] += judgment.weight
        return cls(
            model, metric, estimate, counts["ok"], counts["failed"], counts["missing"], headline
        )


class Restatement(str):
    """A finding that only puts figures into words, so that a short view can do without it."""


Heading = str | tuple[str, ...]
"""A column's name, or its lines."""


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell of a table that has more than its text. Each format shows what it can."""

    text: str
    address: str = ""
    """Where it leads in the report."""
    shade: float | None = None
    """From -1, the worst, to 1."""
    is_bold: bool = False
    has_dagger: bool = False
    interval: Sequence[str] = ()

    @property
    def suffix(self) -> str:
        return "†" * self.has_dagger + (f" [{', '.join(self.interval)}]" if self.interval else "")

    @property
    def whole(self) -> str:
        return self.text + self.suffix


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers. An aggregator's are shown under the figures and saved with them."""

    title: str
    columns: Sequence[Heading]
    rows: Sequence[Sequence[Any]]


def decimal_places(usual: int, value: float | None, *ends: float | None) -> int:
    """The usual number, unless a figure that is not zero would be shown as zero.

    A figure that is zero goes by the ends of its interval.
    """
    size = abs(value or 0)
    if size < _ROUNDING_ERROR:
        size = max((abs(end or 0) for end in ends), default=0)
    is_hidden = size >= _ROUNDING_ERROR and not round(size, usual)
    return 1 - floor(log10(float(f"{size:.2g}"))) if is_hidden else usual

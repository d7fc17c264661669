"""What `--gate` and `--fail-on-regression` ask of a figure. `deciding.py` gives the verdict."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from judgebench.analysis.difference import real_side
from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import GateOutcome, MetricRow, is_row_of, sampled_name
from judgebench.scoring.judged_task import JudgedTask

_GATE = re.compile(
    r"(?:(?P<model>.+):)?(?P<metric>[^:\[\]<>=]+?)(?:\[(?P<group>.+)\])?(?:\.(?P<end>low|high))?"
    r" *(?P<sign>[<>]=?) *(?P<threshold>-?[0-9]*\.?[0-9]+)%?"
)
_SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_PERCENTAGES = ("_rate", "accuracy", "agreement", "consistency", "precision", "recall", "f1")


class Condition(ABC):
    """Every figure that it matches must pass."""

    text: str

    @abstractmethod
    def matched(self, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> list[MetricRow]:
        """The figures that it is about."""

    @abstractmethod
    def passes(self, row: MetricRow) -> bool: ...

    @abstractmethod
    def facts(self, rows: Sequence[MetricRow]) -> str:
        """What to say of these figures."""

    def hint(self, rows: Sequence[MetricRow]) -> str:
        """What to say if it matches none of these figures."""
        return ""


@dataclass(frozen=True)
class Gate(Condition):
    """`[MODEL:]METRIC[[GROUP]][.low|.high] >= NUMBER`."""

    text: str
    model: str | None
    metric: str
    group: str
    end: Literal["value", "low", "high"]
    sign: str
    threshold: float

    @classmethod
    def parse(cls, text: str) -> "Gate":
        if not (parts := _GATE.fullmatch(text.strip())):
            raise InputError(
                f"cannot read --gate {text!r}. Write it in quotes, such as 'accuracy>=2.5', "
                "'win_rate.low>50' or 'MODEL:mean_score[category=math]>=6'."
            )
        model, metric, group = parts["model"], parts["metric"].strip(), parts["group"] or "all"
        end: Any = parts["end"] or "value"
        return cls(
            text.strip(), model, metric, group, end, parts["sign"], float(parts["threshold"])
        )

    def check_scale(self, measures: Iterable[Measure], warn: Callable[[str], None]) -> None:
        """Refuse a share such as 0.9 where it would let nearly any answers pass."""
        own = [m for m in measures if self.metric in (m.metric, sampled_name(m.metric))]
        scale: tuple[float, float] | None = (0, 100) if self.metric.endswith(_PERCENTAGES) else None
        if own:
            scale = (0, 100) if own[0].per else own[0].scale
        if not scale:
            return
        low, high = scale
        is_share = 0 < self.threshold <= 1 and ">" in self.sign and not self.text.endswith("%")
        if is_share and high == 100 and (self.threshold < 1 or self.metric.endswith("_rate")):
            raise InputError(
                f"--gate {self.text}: {self.metric} goes up to 100. Write "
                f"{100 * self.threshold:g}, or {self.threshold:g}% if you mean so little."
            )
        if is_share and self.threshold < 1 <= low:
            raise InputError(
                f"--gate {self.text} would pass any answers: {self.metric} goes from {low:g} to "
                f"{high:g}. Raise it, or give the right scale with --set scale=[LOW,HIGH]"
            )
        if own and not own[0].per and not low <= self.threshold <= high:
            warn(
                f"--gate {self.text} has the same outcome for any answers: "
                f"{self.metric} goes from {low:g} to {high:g}."
            )

    def matched(self, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> list[MetricRow]:
        """Published answers count only if named. A model in several sources is gated in each."""
        others = {model for task in tasks for model in task.facts.get("published", ())}

        def is_about(row: MetricRow) -> bool:
            name = row.get("name_in_run", row["model"])
            return self.model in (name, row["model"]) if self.model else name not in others

        own = (row for row in rows if is_row_of(row, self.metric) and row["group"] == self.group)
        return list(filter(is_about, own))

    def passes(self, row: MetricRow) -> bool:
        value = row[self.end]
        return value is not None and bool(_SIGNS[self.sign](round(value, 9), self.threshold))

    def facts(self, rows: Sequence[MetricRow]) -> str:
        values = ((row["model"], row[self.end]) for row in rows)
        return listed(
            f"{model} has " + ("no such figure" if value is None else f"{value:.4g}")
            for model, value in values
        )

    def hint(self, rows: Sequence[MetricRow]) -> str:
        if not (same := [row for row in rows if is_row_of(row, self.metric)]):
            return suggest(self.metric, {row["metric"] for row in rows})
        if self.group not in (groups := {row["group"] for row in same}):
            return suggest(self.group, groups)
        return suggest(self.model or "", {row["model"] for row in same})


class NoRegression(Condition):
    """Its figures are differences, each positive where the later model is the better."""

    text = "--fail-on-regression"

    def matched(self, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> list[MetricRow]:
        return [row for row in rows if row["headline"]]

    def passes(self, row: MetricRow) -> bool:
        return not self._problem(row)

    def facts(self, rows: Sequence[MetricRow]) -> str:
        return listed(filter(None, map(self._problem, rows))) or "no clear drop"

    def _problem(self, row: MetricRow) -> str | None:
        if real_side(row["value"], row["p"]) < 0:
            return f"{row['model']} is clearly below zero"
        if row["low"] is not None and not row.get("too_few_questions"):
            return None
        drop = ", and its whole interval is below zero" * ((row["high"] or 0) < 0)
        return f"{row['model']} has too few questions to tell{drop}"


def gate_sentence(outcome: GateOutcome) -> str:
    verdict = {True: "passed", False: "FAILED", None: "is not decided"}[outcome["passed"]]
    end = "" if outcome["detail"].endswith("?") else "."
    return f"Gate {outcome['gate']} {verdict}: {outcome['detail']}{end}"

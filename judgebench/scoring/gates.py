"""What `--gate` and `--fail-on-regression` ask of a figure. `deciding.py` gives the verdict."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from judgebench.analysis.difference import real_side
from judgebench.analysis.pass_rate import PASS_RATE
from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import CHECKS
from judgebench.records.results import (
    OVERALL,
    GateOutcome,
    MetricRow,
    is_row_of,
    preferred,
    sampled_name,
)
from judgebench.scoring.judged_task import JudgedTask

_GATE = re.compile(
    r"(?:(?P<model>.+):)?(?P<metric>[^:\[\]<>=]+?)(?:\[(?P<group>.+)\])?(?:\.(?P<end>low|high))?"
    r" *(?P<sign>[<>]=?) *(?P<threshold>-?[0-9]*\.?[0-9]+)%?"
)
_SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_PERCENTAGES = ("_rate", "accuracy", "agreement", "consistency", "precision", "recall", "f1")


def is_percentage(metric: str) -> bool:
    """For a figure that has no `Measure` to give its scale."""
    return metric.endswith(_PERCENTAGES)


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
        for measure in own:
            self._check_scale((0, 100) if measure.per else measure.scale, measure, warn)
        if not own and is_percentage(self.metric):
            self._check_scale((0, 100), None, warn)

    def _check_scale(
        self, scale: tuple[float, float] | None, own: Measure | None, warn: Callable[[str], None]
    ) -> None:
        if not scale:
            return
        low, high = scale
        is_share = 0 < self.threshold <= 1 and ">" in self.sign and not self.text.endswith("%")
        is_rate = self.metric.endswith("_rate") or (own and own.cases[0].task == CHECKS)
        if is_share and high == 100 and (self.threshold < 1 or is_rate):
            raise InputError(
                f"--gate {self.text}: {self.metric} goes up to 100. Write "
                f"{100 * self.threshold:g}, or {self.threshold:g}% if you mean so little."
            )
        if scale == (0, 1) and self.sign == "<=" and self.limit(True) == self.threshold == 1:
            raise InputError(
                f"--gate {self.text} would pass any answers. Write 1% if you mean that."
            )
        if is_share and self.threshold < 1 <= low:
            raise InputError(
                f"--gate {self.text} would pass any answers: {self.metric} goes from {low:g} to "
                f"{high:g}. Raise it, or give the right scale with --set scale=[LOW,HIGH]"
            )
        if own and not own.per and not low <= self.limit(scale == (0, 1)) <= high:
            warn(
                f"--gate {self.text} has the same outcome for any answers: "
                f"{self.metric} goes from {low:g} to {high:g}."
            )

    def limit(self, is_share: bool) -> float:
        """The threshold, on the figure's own scale. A share may be given as a percentage."""
        # Only a difference is below zero. Read as a share, -1 would allow any drop.
        is_percentage = not 0 <= self.threshold <= 1 or self.text.endswith("%")
        return round(self.threshold / 100, 9) if is_share and is_percentage else self.threshold

    def allows(self, value: float, is_share: bool) -> bool:
        return bool(_SIGNS[self.sign](round(value, 9), self.limit(is_share)))

    def matched(self, rows: Sequence[MetricRow], tasks: Sequence[JudgedTask]) -> list[MetricRow]:
        """Published answers count only if named. A model in several sources is gated in each."""
        others = {model for task in tasks for model in task.facts.get("published", ())}

        def is_about(row: MetricRow) -> bool:
            name = row.get("name_in_run", row["model"])
            return self.model in (name, row["model"]) if self.model else name not in others

        own = (row for row in rows if is_row_of(row, self.metric) and row["group"] == self.group)
        found = list(filter(is_about, own))
        return found if self.metric == PASS_RATE else preferred(found)

    def passes(self, row: MetricRow) -> bool:
        value = row[self.end]
        return value is not None and self.allows(value, row.get("is_share", False))

    def facts(self, rows: Sequence[MetricRow]) -> str:
        def stated(row: MetricRow) -> str:
            if (value := row[self.end]) is None:
                return f"{row['model']} has no such figure"
            is_scaled = self.limit(row.get("is_share", False)) != self.threshold
            return f"{row['model']} has {value * (100 if is_scaled else 1):.4g}"

        return _by_task(rows, stated)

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
        return _by_task(list(filter(self._problem, rows)), self._problem) or "no clear drop"

    def _problem(self, row: MetricRow) -> str | None:
        name = row["model"].removesuffix(f": {row['of']}") + f": {row['of']}"
        if real_side(row["value"], row["p"]) < 0:
            return f"{name} is clearly below zero"
        if row["low"] is not None and not row.get("too_few_questions"):
            return None
        drop = ", and its whole interval is below zero" * ((row["high"] or 0) < 0)
        return f"{name} has too few questions to tell{drop}"


def _by_task(rows: Sequence[MetricRow], stated: Callable[[MetricRow], str | None]) -> str:
    """Each task is named once, after its figures."""
    return "; ".join(
        listed(stated(row) for row in rows if row["task"] == task)
        + (f" over {task}" if task == OVERALL else f" in {task}")
        for task in dict.fromkeys(row["task"] for row in rows)
    )


def gate_sentence(outcome: GateOutcome) -> str:
    verdict = {True: "passed", False: "FAILED", None: "is not decided"}[outcome["passed"]]
    end = "" if outcome["detail"].endswith("?") else "."
    return f"Gate {outcome['gate']} {verdict}: {outcome['detail']}{end}"

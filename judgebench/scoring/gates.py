"""`--gate`: thresholds on figures, for CI."""

import operator
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from judgebench.errors import InputError, listed, suggest
from judgebench.records.results import GateOutcome, MetricRow, Summary, is_row_of
from judgebench.task.compiled import CompiledTask

_GATE = re.compile(
    r"(?:(?P<model>.+):)?(?P<metric>[^:\[\]<>=]+?)(?:\[(?P<group>.+)\])?(?:\.(?P<end>low|high))?"
    r" *(?P<sign>[<>]=?) *(?P<threshold>-?[0-9]*\.?[0-9]+)%?"
)
_SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Gate:
    """`[MODEL:]METRIC[[GROUP]][.low|.high] >= NUMBER`. Every figure that it matches must pass."""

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

    def check_scale(self, task: CompiledTask, warn: Callable[[str], None]) -> None:
        scales = {task.spec.score_name: task.scale} | {c.name: c.scale for c in task.criteria}
        if (scale := scales.get(self.metric)) and not scale[0] <= self.threshold <= scale[1]:
            warn(
                f"--gate {self.text} has the same outcome for any answers: "
                f"{self.metric} goes from {scale[0]:g} to {scale[1]:g}."
            )

    def matched(
        self, rows: Sequence[MetricRow], others: Collection[str], sources: Collection[object]
    ) -> list[MetricRow]:
        """`others` are models that are only there to compare with. They count only if named.

        A model that is in several `sources` is gated in each.
        """
        names = {self.model, *(in_source(self.model or "", source) for source in sources)}
        return [
            row
            for row in rows
            if is_row_of(row, self.metric) and row["group"] == self.group
            if (row["model"] in names if self.model else row["model"] not in others)
        ]

    def outcome(self, gated: Sequence[MetricRow], rows: Sequence[MetricRow]) -> GateOutcome:
        matched = [(row["model"], row[self.end]) for row in gated]
        failing = [(model, value) for model, value in matched if not self._passes(value)]
        facts = listed(
            f"{model} has " + ("no such figure" if value is None else f"{value:.4g}")
            for model, value in failing or matched
        )
        detail = facts or f"no figure matches. {self._hint(rows)}"
        passed = bool(matched) and not failing
        return {"gate": self.text, "passed": passed, "detail": detail.rstrip(".")}

    def _hint(self, rows: Sequence[MetricRow]) -> str:
        if not (same := [row for row in rows if is_row_of(row, self.metric)]):
            return suggest(self.metric, {row["metric"] for row in rows})
        if self.group not in (groups := {row["group"] for row in same}):
            return suggest(self.group, groups)
        return suggest(self.model or "", {row["model"] for row in same})

    def _passes(self, value: float | None) -> bool:
        return value is not None and bool(_SIGNS[self.sign](round(value, 9), self.threshold))


def in_source(model: str, source: object) -> str:
    return f"{model} ({source})"


def regression_gate(summary: Summary) -> GateOutcome:
    """Its figures are differences, each positive where the later model is the better."""
    problems = []
    for row in (row for row in summary.metrics if row["headline"]):
        if row["p"] < 0.05 and (row["value"] or 0) < 0:
            problems.append(f"{row['model']} is clearly below zero")
        elif row["low"] is None or row.get("too_few_questions"):
            problems.append(f"{row['model']} has too few questions to tell")
    detail = listed(problems) or "no clear drop"
    return {"gate": "--fail-on-regression", "passed": not problems, "detail": detail}


def gate_sentence(outcome: GateOutcome) -> str:
    verdict = {True: "passed", False: "FAILED", None: "is not decided"}[outcome["passed"]]
    end = "" if outcome["detail"].endswith("?") else "."
    return f"Gate {outcome['gate']} {verdict}: {outcome['detail']}{end}"

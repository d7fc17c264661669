"""One task's judgments from one source, with all that it takes to score them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Judgment
from judgebench.records.results import MetricRow, TaskFacts
from judgebench.saved import format_1
from judgebench.saved.judgment_files import Source
from judgebench.task.compiled import CompiledTask, Metrics


@dataclass
class JudgedTask:
    name: str
    """If several judges each ran the task alone, it also names the judge."""
    source: Source
    compiled: CompiledTask
    asset: Callable[[str], Any]
    judgments: list[Judgment]

    @property
    def facts(self) -> TaskFacts:
        return self.source.provenance.get("tasks", {}).get(self.name, {})

    @property
    def run(self) -> str:
        return str(self.source.path)

    @property
    def parts(self) -> "Sequence[JudgedTask]":
        """The tasks whose judgments it is made of."""
        return [self]

    def has_row(self, row: MetricRow) -> bool:
        return (self.name, self.run) == (row["task"], row.get("run", self.run))

    @property
    def stopped_early(self) -> bool:
        return self.facts.get("stopped_early", False)

    @property
    def scope(self) -> str | None:
        """None if it has all its questions. Otherwise its `--where`, which may be empty."""
        part = self.facts.get("part")
        return ((part and part["where"]) or "") if self.facts.get("is_subset") else None

    @property
    def is_random_sample(self) -> bool:
        if part := self.facts.get("part"):
            return part["taken"] < part["kept"]
        return format_1.was_cut_short(self.facts, self.source.provenance)

    @property
    def models(self) -> set[str]:
        return {model for judgment in self.judgments for model in judgment.models}

    @cached_property
    def judges(self) -> list[str]:
        return self.source.judges_in(self.judgments)

    @property
    def has_free_battles(self) -> bool:
        """With no baseline, a model's figure depends on which others it met."""
        return not self.compiled.baseline and any(len(j.models) > 1 for j in self.judgments)

    def under_test(self, case: Judgment) -> Sequence[str]:
        """Its models, without the baseline of a pair."""
        if len(case.models) != 2 or not (baseline := self.compiled.baseline):
            return case.models
        if baseline in case.models or case.winner:
            return [model for model in case.models if model != baseline]
        return case.models[1:]  # a file of scored pairs has its own name for the baseline

    @property
    def comparable(self) -> list[Judgment]:
        """Without the models that the run dropped early, which were asked fewer questions."""
        if not (dropped := self.facts.get("dropped")):
            return self.judgments
        return [j for j in self.judgments if dropped.keys().isdisjoint(j.models)]

    @property
    def unscored(self) -> list[Judgment]:
        return [judgment for judgment in self.judgments if judgment.is_unscored]

    @cached_property
    def metrics(self) -> Metrics:
        repeated = any(judgment.call_facts.is_repeated for judgment in self.judgments)
        return Metrics(self.compiled, self.asset, list(self.facts.get("answers", ())), repeated)

    def aggregator(self, name: str, **options: Any) -> Aggregator:
        given = {key: value for key, value in options.items() if value is not None}
        return self.metrics.build({"name": name, **given})

    @cached_property
    def absent(self) -> int:
        """How many cases have no judgment at all, as after an interruption or a lost line."""
        if "cases" not in self.facts:
            return 0
        # A set of the cases themselves would take 150 MB for a million.
        cases = (hash((j.id, j.turn, j.models, j.sample)) for j in self.judgments)
        present = np.sort(np.fromiter(cases, np.int64))
        repeated = int(np.sum(present[1:] == present[:-1]))
        return max(0, self.facts["cases"] - len(present) + repeated)

    def absent_by_model(self) -> Counter[str]:
        expected = Counter(self.facts.get("cases_by_model", {}) if self.absent else {})
        return expected - Counter(model for judgment in self.judgments for model in judgment.models)

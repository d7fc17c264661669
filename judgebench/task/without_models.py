"""Keep some models' cases from an aggregator."""

from collections.abc import Collection, Iterable, Sequence

from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table


class WithoutModels(Aggregator):
    def __init__(self, inner: Aggregator, models: Collection[str]) -> None:
        self._inner, self._models = inner, frozenset(models)
        self.metrics, self.compare_by = inner.metrics, inner.compare_by

    def measures(self, judgments: Sequence[Judgment]) -> Iterable[Measure]:
        return self._inner.measures(kept) if (kept := self._kept(judgments)) else ()

    def figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        return self._inner.figures(kept) if (kept := self._kept(judgments)) else ()

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        return self._inner.group_figures(kept) if (kept := self._kept(judgments)) else ()

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterable[str | Table]:
        return self._inner.findings(kept, figures) if (kept := self._kept(judgments)) else ()

    def _kept(self, judgments: Sequence[Judgment]) -> list[Judgment]:
        return [judgment for judgment in judgments if self._models.isdisjoint(judgment.models)]

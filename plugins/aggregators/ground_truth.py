"""How far a judge's leaderboard follows benchmarks that need no judge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from judgebench import Aggregator, Figure, InputError, Judgment
from judgebench.analysis.grouping import by_model
from judgebench.analysis.shares import side, worded
from judgebench.records.cells import as_number
from judgebench.stats.correlation import few_correlations


class GroundTruth(Aggregator):
    """Correlates each model's mean score, or win rate, with its row of the asset `table`.

    A factor is the mean of its columns; `1-COLUMN` counts one in which lower is better. Names in
    the column `model` match in any case, or through `aliases`.
    """

    compare_by = "by_verdict"

    def __init__(
        self,
        asset: Callable[[str], Any],
        table: str,
        factors: dict[str, list[str]],
        model: str = "model",
        aliases: dict[str, str] | None = None,
    ) -> None:
        self._asset, self._table, self._factors = asset, table, factors
        self._model = model.lower()
        self._aliases = {ours.lower(): theirs for ours, theirs in (aliases or {}).items()}

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        standings, rows = _standings(judgments), self._rows()
        for factor, columns in self._factors.items():
            truths = {m: self._mean(rows.get(self._key(m), {}), columns) for m in standings}
            pairs = [(standings[m], truth) for m, truth in truths.items() if truth is not None]
            found = few_correlations([p[0] for p in pairs], [p[1] for p in pairs])
            for metric, estimate in found.items():
                absent = len(standings) - len(pairs)
                yield Figure(factor, metric, estimate, len(pairs), 0, absent, metric == "spearman")

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        rows = self._rows()
        if alone := sorted(m for m in _standings(judgments) if self._key(m) not in rows):
            yield (
                f"Not in the table, and so left out: {', '.join(alone)}. `aliases` gives a model "
                "the name that it has there."
            )
        follows = [f for f in figures if f.headline and side(f.estimate) > 0]
        named = ", ".join(f"{f.model} at {worded(f.estimate, '', 2)}" for f in follows)
        if any(figure.estimate.value is not None for figure in figures):
            yield f"The leaderboard is shown to follow {named or 'none of these'}."

    def _key(self, model: str) -> str:
        return self._aliases.get(model.lower(), model).strip().lower()

    def _rows(self) -> dict[str, dict[str, Any]]:
        rows = [{key.lower(): v for key, v in row.items()} for row in self._asset(self._table)]
        wanted = {c.removeprefix("1-").lower() for cs in self._factors.values() for c in cs}
        if absent := sorted({self._model, *wanted}.difference(*rows)):
            raise InputError(f"the asset {self._table} has no column {', '.join(absent)}.")
        return {str(row.get(self._model)).strip().lower(): row for row in rows}

    def _mean(self, row: Mapping[str, Any], columns: Sequence[str]) -> float | None:
        """The mean of these columns, or None if the row lacks any of them."""
        values = []
        for column in columns:
            if (value := as_number(row.get(column.removeprefix("1-").lower()))) is None:
                return None
            values.append(1 - value if column.startswith("1-") else value)
        return fmean(values)


def _standings(judgments: Sequence[Judgment]) -> dict[str, float]:
    def value(j: Judgment, model: str) -> float:
        score = j.points(model) if j.winner and len(j.models) == 2 else j.scores[model]
        return fmean(score.values()) if isinstance(score, Mapping) else float(score)

    return {
        model: fmean([value(j, model) for j in cases], [j.strength for j in cases])
        for model, cases in by_model(j for j in judgments if j.ok).items()
    }

"""How well the classes given match the labels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from judgebench import stats
from judgebench.analysis.against_labels import with_extremes
from judgebench.analysis.label_join import has_labels, is_match, join, once_per_label
from judgebench.analysis.shares import as_headline, judge_of, share, side, worded
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.hooks.readings import class_named
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Restatement, Table
from judgebench.records.label_values import class_in
from judgebench.records.outcomes import AnyOf
from judgebench.records.rubrics import Class
from judgebench.stats.agreement import f1_by_class, precision_by_class, recall_by_class
from judgebench.stats.intervals import of_totals


class _Pair(NamedTuple):
    question_id: str
    given: str
    label: str


class Classification(Aggregator):
    """Accuracy, precision, recall and F1 against labels: of the class `positive`, or else the
    `macro_` mean over the top classes. `taxonomy_accuracy` needs the label's whole path.

    `claim_labels` is a field with a label for each claim, which gives the same as `claim_…`.
    """

    compare_by = "by_verdict"

    def __init__(
        self,
        positive: str | None = None,
        claim_labels: str | None = None,
        report: str = "accuracy",
        judge: str | None = None,
        classes: Sequence[Class] = (),
    ) -> None:
        self._positive = class_named(positive, classes).path if positive else None
        self._claim_labels, self._report = claim_labels, report
        self._judge, self._classes = judge, classes
        names = [("" if positive else "macro_") + name for name in ("precision", "recall", "f1")]
        names += ["accuracy", "cohen_kappa"]
        self.metrics = [*names, "taxonomy_accuracy", *(f"claim_{name}" for name in names)]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        """Not a headline: it measures the judge, and headlines are for comparing models."""

        def value(case: Judgment, _: str) -> float | None:
            pairs = self._pairs([case])
            return 100 * fmean(pair.given == pair.label for pair in pairs) if pairs else None

        def labels(case: Judgment) -> float:
            return len(self._pairs([case]))

        if self._pairs(judgments):
            judge = self._judge or judge_of(judgments)
            yield Measure(judge, "accuracy", judgments, value, (0, 100), weight=labels)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return with_extremes(self._figures, judgments)

    def _figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        if not has_labels(judgments, "class"):
            return
        judge, pairs = self._judge or judge_of(judgments), self._pairs(judgments)
        labelled = once_per_label(judgments)
        for figure in self._scores(judge, "", pairs):
            yield as_headline(figure, labelled) if figure.metric == self._report else figure
        if deep := [
            (one.question_id, float(is_right))
            for one in join(judgments, "class")
            for vote, is_right in zip(one.votes, one.matches, strict=True)
            if isinstance(vote, str) and "/" in vote
        ]:
            yield share(judge, "taxonomy_accuracy", deep)
        if claims := list(self._claims(judgments)):
            yield from self._scores(judge, "claim_", claims)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        if not (pairs := self._pairs(judgments)):
            return
        names, tables = self._tables(pairs)
        table = tables.sum(axis=0)
        with np.errstate(all="ignore"):
            columns = [precision_by_class(table), recall_by_class(table), f1_by_class(table)]
        rows = [
            [name, int(table[:, n].sum()), int(table[n].sum())]
            + [100 * float(column[n]) if np.isfinite(column[n]) else None for column in columns]
            for n, name in enumerate(names)
        ]
        yield Table("By class", ["class", "labelled", "given", "precision", "recall", "f1"], rows)
        accuracy, commonest = figures[0].estimate, int(table.sum(axis=0).argmax())
        lazy = float(100 * table[:, commonest].sum() / table.sum())
        verb = "beats" if side(accuracy, lazy) > 0 else "is not shown to beat"
        yield Restatement(
            f"{figures[0].model} matches {worded(accuracy)} of {len(pairs):,} labels, which {verb} "
            f"always saying {names[commonest]} ({lazy:.0f}%)."
        )

    def _scores(self, judge: str, prefix: str, pairs: Sequence[_Pair]) -> Iterator[Figure]:
        seen = [(p.question_id, float(p.given == p.label)) for p in pairs]
        yield share(judge, f"{prefix}accuracy", seen)
        if not pairs:
            return
        names, tables = self._tables(pairs)
        for metric, by_class in (
            ("precision", precision_by_class),
            ("recall", recall_by_class),
            ("f1", f1_by_class),
        ):
            statistic = partial(self._percentage, by_class, names)
            estimate = of_totals(statistic, tables)
            yield Figure(
                judge, prefix + "macro_" * (not self._positive) + metric, estimate, len(pairs)
            )
        kappa = of_totals(stats.cohen_kappa, tables)
        yield Figure(judge, f"{prefix}cohen_kappa", kappa, len(pairs))

    def _percentage(
        self, by_class: Callable[[np.ndarray], np.ndarray], names: list[str], table: np.ndarray
    ) -> np.ndarray:
        values = 100 * by_class(table)
        if self._positive:
            return np.asarray(values[..., names.index(self._positive)])
        return np.asarray(np.nan_to_num(values).mean(-1))

    def _tables(self, pairs: Sequence[_Pair]) -> tuple[list[str], np.ndarray]:
        """For each question, counts of the class given (rows) against the label (columns)."""
        tops = {path for pair in pairs for path in pair[1:]}
        names = sorted(tops | ({self._positive} if self._positive else set()))
        tables: dict[str, np.ndarray] = {}
        for pair in pairs:
            table = tables.setdefault(pair.question_id, np.zeros((len(names), len(names))))
            table[names.index(pair.given), names.index(pair.label)] += 1
        return names, np.array(list(tables.values()))

    def _pairs(self, judgments: Sequence[Judgment]) -> list[_Pair]:
        """The judge's top class and each label's. Classes that a label leaves open are merged."""
        found = join(judgments, "class")
        merged = next((v for one in found for v in one.votes if isinstance(v, AnyOf)), AnyOf())

        def top(value: str | AnyOf) -> str:
            is_merged = isinstance(value, AnyOf) or is_match(value, merged)
            return str(merged) if is_merged else self._top(str(value))

        return [
            _Pair(one.question_id, top(one.judged.value), top(vote))
            for one in found
            for vote in one.votes
        ]

    def _top(self, path: str) -> str:
        if self._positive and Class(self._positive).covers(path):
            return self._positive
        return path.partition("/")[0] if self._classes else path

    def _claims(self, judgments: Sequence[Judgment]) -> Iterator[_Pair]:
        for j in judgments if self._claim_labels else ():
            labels = j.item.fields.get(self._claim_labels or "") if j.ok and j.item else None
            for given, label in zip(j.claims, labels or (), strict=False):
                if label is not None:
                    path = class_in(label, self._classes, f"id {j.id}: a claim's label")
                    yield _Pair(j.question_id, self._top(given), self._top(str(path)))

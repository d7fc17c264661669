"""`--stop-when-decided` with three or more models: drop each once it is shown not to be best."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from math import isnan, nan
from statistics import fmean

from judgebench.errors import InputError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import NOT_REACHED, Item, Judgment
from judgebench.records.figures import Table
from judgebench.records.results import Summary, TaskFacts
from judgebench.runner.early_stopping import EarlyStopping
from judgebench.runner.loaded_task import LoadedTask
from judgebench.scoring.completeness import is_too_many
from judgebench.stats.elimination import Elimination
from judgebench.stats.sequential import ConfidenceSequence


class BestOfMany(EarlyStopping):
    """Models that are each scored alone, or each against one baseline.

    No model leaves while too many of its cases have failed. Otherwise one early failure would make
    the run incomplete, and a model could be dropped on the few answers that the judge could read.
    """

    def __init__(
        self, task: LoadedTask, rehearsed: Sequence[Judgment], seed: int, max_failures: float
    ) -> None:
        super().__init__(task, seed)
        self._baseline = task.setup.compiled.baseline
        if any(lineup[:-1] not in ((), (self._baseline,)) for lineup in task.lineups):
            raise self._needs_baseline()
        self._max_failures, self._planned = max_failures, task.size
        self._models = [lineup[-1] for lineup in task.lineups]
        self._measure: Measure | None = None
        self._elimination = Elimination(len(self._models))
        self._values: dict[str, list[float]] = {model: [] for model in self._models}
        """On each question that the model was asked, with NaN where it has no score."""
        self._dropped: dict[str, int] = {}
        self._cases, self._lacking = Counter[str](), Counter[str]()
        self._is_cut_short = False
        self._has_no_figure: set[str] = set()
        """A baseline that is scored alone for the others' win rates. It stays, and cannot win."""
        if rehearsed and all(judgment.ok for judgment in rehearsed):
            self._measures([judgment for judgment in rehearsed if judgment.id == rehearsed[0].id])

    @property
    def decided(self) -> bool:
        return len(self._remaining) == 1 and all(map(self._has_enough, self._models))

    def needs(self, model: str) -> bool:
        return model not in self._dropped

    def waves(self) -> Iterator[list[Item]]:
        for wave in super().waves():
            yield wave
            if not self._is_cut_short:
                self._drop_beaten()

    def _add_question(self, judgments: Sequence[Judgment]) -> None:
        self._is_cut_short |= any(judgment.error == NOT_REACHED for judgment in judgments)
        if self._is_cut_short:
            return
        lacking = [judgment.models[-1] for judgment in judgments if not judgment.ok]
        self._cases.update(judgment.models[-1] for judgment in judgments)
        self._lacking.update(lacking)
        measures = self._measures([j for j in judgments if j.models[-1] not in lacking])
        values = {model: self._value(one) for model, one in measures.items() if one.observations}
        for model in filter(self.needs, self._models):
            self._values[model].append(values.get(model, nan))
        if self._measure and self._measure.scale:
            low, high = self._measure.scale
            unit = (low - high) if self._measure.lower_is_better else (high - low)
            self._elimination.add([values.get(model, nan) / unit for model in self._models])

    def facts(self) -> TaskFacts:
        by_model = Counter(self.task.sizes_by_model())
        skipped = list(self._skipped())
        by_model.subtract(model for models in skipped for model in models)
        cases = self.task.size - len(skipped)
        return {
            "stopped_early": cases < self._planned,
            "dropped": dict(self._dropped),
            "cases": cases,
            "cases_by_model": dict(by_model),
        }

    def add_figures(self, summary: Summary) -> None:
        remaining = [model for model in self._remaining if self._scored(model)]
        if not (self._measure and remaining):
            return
        remaining.sort(
            key=lambda m: fmean(self._scored(m)), reverse=not self._measure.lower_is_better
        )
        name, metric, facts = self.task.name, self._metric(self._measure), self.facts()
        if facts["stopped_early"]:
            self._set_intervals(summary, metric, {m: self._sequence(m) for m in remaining})
        if self._dropped:
            summary.tables.append({"task": name, **asdict(self._table(remaining[0], metric))})
        text = self._conclusion(remaining, metric.replace("_", " "), facts["cases"])
        summary.conclusions.append({"task": name, "text": text, "leads": True})

    @property
    def _remaining(self) -> list[str]:
        return [m for m in self._models if self.needs(m) and m not in self._has_no_figure]

    def _has_enough(self, model: str) -> bool:
        return not is_too_many(self._lacking[model], self._cases[model], self._max_failures)

    def _drop_beaten(self) -> None:
        self._elimination.look()
        for model, is_beaten in zip(self._models, self._elimination.beaten, strict=True):
            if is_beaten and self._has_enough(model):
                self._dropped.setdefault(model, self._asked)

    def _measures(self, judgments: Sequence[Judgment]) -> dict[str, Measure]:
        """Of cases that are all scored."""
        headlines = self._metrics.headline_measures(judgments) if judgments else {}
        found = {model: headlines[model][0] for model in self._models if model in headlines}
        if found and not self._measure:
            self._adopt(found)
        # Where a baseline's score is missing, another metric stands in for the win rate.
        metric = self._measure and self._measure.metric
        return {model: measure for model, measure in found.items() if measure.metric == metric}

    def _adopt(self, measures: Mapping[str, Measure]) -> None:
        """Take the first question's metric for the whole run."""
        for model, measure in measures.items():
            if not measure.scale:
                raise self._no_scale([model])
            opponents = {other for case in measure.cases for other in case.models} - {model}
            if opponents - {self._baseline}:
                raise self._needs_baseline()
            self._measure = measure
            self._has_no_figure |= opponents.intersection(self._models)

    def _needs_baseline(self) -> InputError:
        return InputError(
            "--stop-when-decided needs each model scored alone or against one baseline, and "
            f"{self.task.name} sets its {len(self.task.answers)} models against each other. "
            "Name one with --baseline NAME."
        )

    def _skipped(self) -> Iterator[tuple[str, ...]]:
        """The models of each case that the task still lists, and a drop has made needless."""
        listed_ids = {item.id for item in self.task.items}
        for place, rows in enumerate(self._order):
            gone = {model for model, asked in self._dropped.items() if asked <= place}
            if gone and rows[0].id in listed_ids:
                yield from (c.models for c in self.task.cases(rows) if c.models[-1] in gone)

    def _scored(self, model: str) -> list[float]:
        return [value for value in self._values[model] if not isnan(value)]

    def _sequence(self, model: str) -> ConfidenceSequence:
        assert self._measure and self._measure.scale
        sequence = ConfidenceSequence(*self._measure.scale, among=len(self._models))
        for value in self._scored(model):
            sequence.add(value)
        return sequence

    def _table(self, leader: str, metric: str) -> Table:
        """Only the gap is given: means over different questions would invite a comparison."""
        rows = []
        for model, asked in reversed(self._dropped.items()):
            pairs = zip(self._values[model], self._values[leader], strict=False)
            gaps = [own - best for own, best in pairs if not isnan(own - best)]
            rows.append([model, asked, fmean(gaps) if gaps else None])
        return Table(
            f"Dropped models, each minus {leader} on the questions that it was asked",
            ["model", "dropped after question", f"gap in {metric}"],
            rows,
        )

    def _conclusion(self, remaining: Sequence[str], metric: str, cases: int) -> str:
        if self._is_cut_short:
            return (
                f"The run stopped before it was decided. Still in: {listed(self._remaining, 50)}."
            )
        assert self._measure
        best = "highest" if self._measure.lower_is_better is None else "best"
        number = len(self._models) - len(self._has_no_figure)
        if len(self._remaining) == 1:
            verdict = f"{remaining[0]} is the {best} of {number} models in {metric}"
        else:
            group = [*remaining, *(m for m in self._remaining if m not in remaining)]
            verdict = (
                f"the {best} of {number} models in {metric} is among {listed(group[:-1], 50)} and "
                f"{group[-1]}, which cannot be told apart"
            )
        is_early = self._asked < self._total
        when = f"Stopped early, after {self._asked:,} of" if is_early else "After all"
        saved = self._planned - cases
        saving = (
            f" This took {cases:,} of the {self._planned:,} cases, and saved "
            f"{min(99, round(100 * saved / self._planned))}%."
        )
        return f"{when} {self._total:,} questions, {verdict}.{saving if saved else ''}"

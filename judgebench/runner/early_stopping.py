"""`--stop-when-decided`: judge questions in random order until the best model is known."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, replace
from itertools import chain
from math import isnan, nan
from statistics import fmean

from judgebench.errors import InputError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import NOT_REACHED, Case, Item, Judgment
from judgebench.records.figures import Figure, Table
from judgebench.records.results import OVERALL, Summary, TaskFacts, decides_nothing, is_row_of
from judgebench.runner.loaded_task import LoadedTask
from judgebench.scoring.answer_rows import grades_each_answer, parts_of, rows_of
from judgebench.scoring.completeness import is_too_many
from judgebench.scoring.figures import metric_row
from judgebench.scoring.overall import PassRateMetrics, verdicts
from judgebench.scoring.same_questions import first_rows_asking
from judgebench.stats.sequential import Elimination, stopped_mean

_SMALLEST_WAVE = 4
_WAVE_SHARE = 0.1  # of the questions so far. It limits the calls wasted after a decision


class EarlyStopping:
    """Hands out one task's questions in waves, and takes in their judgments in the same order.

    A model is beaten once it is shown not to be the best. It is then dropped, unless there are
    only two models: they both go on to the end, and get a figure for their difference.

    A model is not beaten while too many of its cases have failed. Otherwise one early failure
    would make the run incomplete, and a model could lose on the few answers that were scored.
    """

    def __init__(
        self,
        tasks: Sequence[LoadedTask],
        rehearsed: Sequence[Judgment],
        seed: int,
        max_failures: float,
    ) -> None:
        """`tasks` is one task, or all those of a run with checks, which goes by `pass_rate`."""
        self.tasks, self.task = tasks, tasks[-1]
        task, self._name, self._metrics = self.task, self.task.name, self.task.metrics()
        if task.spec.is_checks:
            self._name = OVERALL
            self._metrics = PassRateMetrics(task.setup.compiled, task.setup.files.content)
        self._baseline = task.setup.compiled.baseline
        self._models = self._contestants()
        self.is_pair = len(self._models) == 2
        self._max_failures, self._planned = max_failures, {one.name: one.size for one in tasks}

        questions: dict[int, list[Item]] = {}
        turns = (item.first_turn for item in task.items)
        places = first_rows_asking(task.items, turns, task.spec, task.input_columns)
        for place, item in zip(places.tolist(), task.items, strict=True):
            questions.setdefault(place, []).append(item)
        # Each question is a list of the rows that ask it.
        self._order = random.Random(seed).sample(list(questions.values()), len(questions))
        self._asked = 0
        self._is_last_row = (item is rows[-1] for rows in self._order for item in rows)
        self._of_question: list[Judgment] = []

        self._measure: Measure | None = None
        self._weights: set[float] = set()
        # One value for each question that the model was asked. It is NaN if there is no score.
        self._values: dict[str, list[float]] = {model: [] for model in self._models}
        self._cases, self._lacking = Counter[str](), Counter[str]()
        self._elimination = Elimination(len(self._models))
        self._dropped: dict[str, int] = {}
        # A baseline that is scored only for the others' win rates. It stays, and cannot win.
        self._has_no_figure: set[str] = set()
        self._is_cut_short = False
        if rehearsed and all(judgment.ok for judgment in rehearsed):  # refuse before any call
            self._adopt([judgment for judgment in rehearsed if judgment.id == rehearsed[0].id])

    def waves(self) -> Iterator[list[Item]]:
        while self._asked < len(self._order) and not self._is_decided:
            size = max(_SMALLEST_WAVE, int(_WAVE_SHARE * self._asked))
            wave = self._order[self._asked : self._asked + size]
            self._asked += len(wave)
            yield list(chain(*wave))
            if not (self.is_pair or self._is_cut_short):
                self._dropped |= {m: self._asked for m in self._beaten if self.needs(m)}
        asked = {item.id for rows in self._order[: self._asked] for item in rows}
        # The other questions must not count as missing.
        for task in self.tasks:
            task.items = [item for item in task.items if item.id in asked]

    def needs(self, model: str) -> bool:
        """Whether the model's answers to the next wave will be judged."""
        return model not in self._dropped

    def wants(self, case: Case) -> bool:
        return all(map(self.needs, case.models))

    def add(self, judgments: Sequence[Judgment]) -> None:
        """Take in the cases of the next row."""
        self._is_cut_short |= any(judgment.error == NOT_REACHED for judgment in judgments)
        if self._is_cut_short:
            return
        self._of_question += self._overall(judgments) if self._name == OVERALL else judgments
        if next(self._is_last_row):
            self._add_question(self._of_question)
            self._of_question = []

    def _overall(self, judgments: Sequence[Judgment]) -> Iterator[Judgment]:
        tasks = [task for task in self.tasks if grades_each_answer(task.setup.compiled)]
        cases = [(task.spec, [j for j in judgments if j.task == task.name]) for task in tasks]
        return verdicts(
            rows_of(cases), [parts_of(task.name, task.setup.compiled) for task in tasks]
        )

    def facts(self, task: LoadedTask) -> TaskFacts:
        """What the run folder records of the stopping."""
        by_model = Counter(task.sizes_by_model())
        skipped = list(self._skipped(task))
        by_model.subtract(chain(*skipped))
        cases = task.size - len(skipped)
        return {
            "stopped_early": cases < self._planned[task.name],
            "dropped": dict(self._dropped),
            "cases": cases,
            "cases_by_model": dict(by_model),
        }

    def add_figures(self, summary: Summary) -> None:
        """The conclusion, and intervals that allow for the stopping."""
        scored = {model: _known(self._values[model]) for model in self._models if self.needs(model)}
        ranked = [model for model in self._remaining if scored[model]]
        if not (self._measure and ranked):
            return
        ranked.sort(key=lambda m: fmean(scored[m]), reverse=not self._measure.lower_is_better)
        name, metric, facts = self._name, self._metric(self._measure), self.facts(self.task)
        among = 1 if self.is_pair else len(self._models)
        for row in summary.rows(name) if facts["stopped_early"] else ():
            if scored.get(row["model"]) and is_row_of(row, metric):
                estimate = stopped_mean(scored[row["model"]], *self._scale, among)
                row["low"], row["high"] = estimate.low, estimate.high
        if self._dropped:
            summary.tables.append({"task": name, **asdict(self._table(ranked[0], metric))})
        if self.is_pair:
            verdict = self._add_difference(summary, metric)
        else:
            verdict = self._verdict(ranked, metric, facts["cases"])
        total = len(self._order)
        when = f"Stopped early, after {self._asked:,} of" if self._asked < total else "After all"
        text = f"{when} {total:,} questions, {verdict}"
        if self._is_cut_short:
            still_in = listed(self._remaining, 50)
            text = f"The run stopped before it was decided. Still in: {still_in}."
        if any(decides_nothing(said) for said in summary.conclusions if said["task"] == name):
            text = f"It asked {self._asked:,} of {total:,} questions, and names no best model."
        summary.conclusions.append({"task": name, "text": text, "leads": True})

    def _contestants(self) -> list[str]:
        task, lineups = self.task, self.task.lineups
        if len(lineups) > 2:
            if any(lineup[:-1] not in ((), (self._baseline,)) for lineup in lineups):
                raise self._needs_baseline()
            return [lineup[-1] for lineup in lineups]
        models = list(lineups[0]) if len(lineups) == 1 else [lineup[-1] for lineup in lineups]
        if len(models) != 2 or len(lineups[0]) > 2:
            raise InputError(
                "--stop-when-decided needs at least two models, each scored alone or against one "
                f"baseline. {task.name} has {len(task.answers)} here"
                + (", which it judges together." if len(task.answers) > 2 else ".")
            )
        return sorted(models, key=[self._baseline, *task.answers].index)

    def _needs_baseline(self) -> InputError:
        return InputError(
            "--stop-when-decided needs each model scored alone or against one baseline, and "
            f"{self.task.name} sets its {len(self.task.answers)} models against each other. "
            "Name one with --baseline NAME."
        )

    def _add_question(self, judgments: Sequence[Judgment]) -> None:
        lacking = [judgment.models[-1] for judgment in judgments if not judgment.ok]
        self._cases.update(judgment.models[-1] for judgment in judgments)
        self._lacking.update(lacking)
        left_out = self._models if lacking and self.is_pair else lacking
        scored = [judgment for judgment in judgments if judgment.models[-1] not in left_out]
        if scored and not (self._measure or lacking):
            self._adopt(scored)
        measures = self._measures(scored)
        values = dict.fromkeys(self._models, nan)
        for model, measure in measures.items():
            self._weights.update(map(measure.weight, measure.cases) if measure.weight else ())
            if measure.observations:
                values[model] = fmean(value for _, value in measure.observations)
        for model in filter(self.needs, self._models):
            self._values[model].append(values[model])
        if self._measure:
            low, high = self._scale
            unit = (low - high) if self._measure.lower_is_better else (high - low)
            self._elimination.add([value / unit for value in values.values()])

    def _headlines(self, judgments: Sequence[Judgment]) -> dict[str, Measure]:
        headlines = self._metrics.headline_measures(judgments)
        return {model: headlines[model][0] for model in self._models if model in headlines}

    def _measures(self, judgments: Sequence[Judgment]) -> dict[str, Measure]:
        """By model, of one question's scored cases."""
        found = {}
        if self._measure and judgments:
            # If the baseline's case failed, there is no headline, or it is another metric.
            with suppress(InputError):
                headlines = self._headlines(judgments).items()
                found = {m: one for m, one in headlines if one.metric == self._measure.metric}
        if self.is_pair and len(found) == 1:  # a baseline is measured on the other model's cases
            [other] = found.values()
            return {model: replace(other, model=model) for model in self._models}
        return found

    def _adopt(self, judgments: Sequence[Judgment]) -> None:
        """Take the metric of the first fully scored question for the whole run."""
        measures = self._headlines(judgments)
        if not measures or not all(measure.scale for measure in measures.values()):
            raise InputError(
                f"--stop-when-decided needs a metric with a scale, and {self.task.name} has none "
                f"for {listed(self._models)}."
            )
        for model, measure in measures.items():
            self._measure = measure
            opponents = {other for case in measure.cases for other in case.models} - {model}
            if not self.is_pair:
                if opponents - {self._baseline}:
                    raise self._needs_baseline()
                self._has_no_figure |= opponents

    @property
    def _scale(self) -> tuple[float, float]:
        assert self._measure and self._measure.scale
        return self._measure.scale

    def _has_enough(self, model: str) -> bool:
        return not is_too_many(self._lacking[model], self._cases[model], self._max_failures)

    @property
    def _beaten(self) -> list[str]:
        lost = zip(self._models, self._elimination.beaten, strict=True)
        return [model for model, is_beaten in lost if is_beaten and self._has_enough(model)]

    @property
    def _remaining(self) -> list[str]:
        out = {*(self._beaten if self.is_pair else self._dropped), *self._has_no_figure}
        return [model for model in self._models if model not in out]

    @property
    def _is_decided(self) -> bool:
        return len(self._remaining) == 1 and all(map(self._has_enough, self._models))

    def _skipped(self, task: LoadedTask) -> Iterator[tuple[str, ...]]:
        """The models of each case that was not judged because its model had been dropped."""
        items = {item.id: item for item in task.items}
        for place, rows in enumerate(self._order):
            if gone := {model for model, asked in self._dropped.items() if asked <= place}:
                cases = task.cases(items[row.id] for row in rows if row.id in items)
                yield from (case.models for case in cases if not gone.isdisjoint(case.models))

    def _metric(self, measure: Measure) -> str:
        """The tested metric's name. It is not the headline's unless that is a plain mean."""
        if len(self._weights) > 1 or len(set(map(len, self._order))) > 1:
            return f"unweighted_{measure.metric}"
        if measure.per or measure.statistic:
            return measure.plain_metric or f"mean_value_of_{measure.metric}"
        return measure.metric

    def _gaps(self, model: str, other: str) -> list[float]:
        pairs = zip(self._values[model], self._values[other], strict=False)
        return _known([own - theirs for own, theirs in pairs])

    def _table(self, leader: str, metric: str) -> Table:
        """It gives no means, since those of different questions cannot be compared."""
        rows = []
        for model, asked in reversed(self._dropped.items()):
            gaps = self._gaps(model, leader)
            rows.append([model, asked, self._unit * fmean(gaps) if gaps else None])
        return Table(
            f"Dropped models, each minus {leader} on the questions that it was asked",
            ["model", "dropped after question", f"gap in {metric}"],
            rows,
        )

    def _add_difference(self, summary: Summary, metric: str) -> str:
        """Returns the verdict on two models."""
        (first, second), (low, high) = self._models, self._scale
        gaps = self._gaps(second, first)
        if (gap := stopped_mean(gaps, low - high, high - low)).value is None:
            return "no question has a score for both models."
        figure = Figure(f"{second} - {first}", "difference", gap, len(gaps))
        extra = {"of": metric} | ({"is_share": True} if self._unit > 1 else {})
        summary.metrics.append(metric_row(self._name, "all", replace(figure, extra=extra)))
        value, least, most = (self._unit * end for end in astuple(gap))
        who = f"{self._remaining[0]} is" if len(self._remaining) == 1 else "neither is shown to be"
        better = "better" if self._has_direction else "higher"
        return (
            f"{who} {better}: {second} minus {first} is {value:.3g} in "
            f"{metric.replace('_', ' ')} ({least:.3g} to {most:.3g}, an interval that allows "
            "for stopping)."
        )

    def _verdict(self, ranked: Sequence[str], metric: str, cases: int) -> str:
        """On three or more models."""
        number = len(set(self._models) - self._has_no_figure)
        best = "best" if self._has_direction else "highest"
        best = f"the {best} of {number} models in {metric.replace('_', ' ')}"
        *others, last = dict.fromkeys([*ranked, *self._remaining])
        verdict = f"{last} is {best}."
        if others:
            verdict = (
                f"{best} is among {listed(others, 50)} and {last}, which cannot be told apart."
            )
        planned = self._planned[self.task.name]
        if saved := planned - cases:
            verdict += (
                f" This took {cases:,} of the {planned:,} cases, and saved "
                f"{min(99, round(100 * saved / planned))}%."
            )
        return verdict

    @property
    def _unit(self) -> int:
        """A pass-or-fail criterion is told in percent, as in the tables."""
        criteria, metric = self.task.setup.compiled.criteria, self._measure and self._measure.metric
        return 100 if any(c.name == metric and c.is_share for c in criteria) else 1

    @property
    def _has_direction(self) -> bool:
        return bool(self._measure and self._measure.lower_is_better is not None)


def _known(values: Sequence[float]) -> list[float]:
    return [value for value in values if not isnan(value)]

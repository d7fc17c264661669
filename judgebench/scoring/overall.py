"""The verdict on each answer, over all of a run's checks and tasks. It is never stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast

from judgebench.analysis.pass_rate import PassRate
from judgebench.hooks.aggregator import Aggregator
from judgebench.records.cases import Call, CallFacts, CallSource, Judgment, StoredCalls
from judgebench.records.results import OVERALL, TaskFacts, is_function, models_in
from judgebench.scoring import answer_rows
from judgebench.scoring.answer_rows import Asked, Part, Row, cells, parts_of
from judgebench.scoring.judged_task import JudgedTask
from judgebench.task.compiled import CompiledTask, Metrics
from judgebench.task.spec import TaskSpec
from judgebench.task.yaml_file import Document

_SHARED_FACTS = (
    *("sample", "answers", "published", "samples", "inputs"),
    *("is_subset", "part", "stopped_early", "dropped"),
)


@dataclass(frozen=True)
class PassRateMetrics(Metrics):
    """Not a registered aggregator, since a plugin may have its own of that name."""

    leads: bool = True
    counts_errors: bool = False

    @cached_property
    def aggregators(self) -> list[Aggregator]:
        return [PassRate(self.leads, self.counts_errors)]


@dataclass
class AnswerRows:
    """The tasks of one source that grade the same answers, side by side."""

    tasks: Sequence[JudgedTask]
    without_checks: Collection[str] = ()

    @classmethod
    def of(
        cls, tasks: Iterable[JudgedTask], without_checks: Collection[str] = ()
    ) -> "AnswerRows | None":
        """None if they grade different answers, or if one of them has lost some of its cases."""
        own = [one for one in tasks if one.facts and answer_rows.grades_each_answer(one.compiled)]
        made = cls(own, without_checks)
        if not own or any(one.absent for one in own):
            return None
        source = own[0].source
        if source.tasks[1:] and {*source.tasks} - {case.task for case in source.recorded.judgments}:
            return None  # the run never reached one of its tasks
        if len(own) == 1:
            return made
        if any(one.facts["sample"] or (one.stopped_early and not made.has_checks) for one in own):
            return None
        asked = [
            Asked(one.compiled.spec, {case.id for case in one.judgments}, one.facts["answers"])
            for one in own
        ]
        models = models_in(own[0].source.provenance)
        arguments = [one["arguments"] for one in models if not is_function(one)]
        return None if answer_rows.why_apart(asked, arguments) else made

    @cached_property
    def parts(self) -> list[list[Part]]:
        """For each task."""
        return [
            [p for p in own if not (p.is_check and p.name in self.without_checks)]
            for own in (parts_of(task.name, task.compiled) for task in self.tasks)
        ]

    @property
    def counted(self) -> list[Part]:
        """The parts that an answer has to pass."""
        return [part for own in self.parts for part in own if part.rule]

    @property
    def has_checks(self) -> bool:
        return any(part.is_check for own in self.parts for part in own)

    @property
    def has_function(self) -> bool:
        return any(map(is_function, models_in(self.tasks[0].source.provenance)))

    @cached_property
    def columns(self) -> list[Sequence[Judgment | None]]:
        return answer_rows.rows_of([(one.compiled.spec, one.judgments) for one in self.tasks])

    def __iter__(self) -> Iterator[Row]:
        return zip(*self.columns, strict=True)


@dataclass
class Overall(JudgedTask):
    """Each of its cases is one answer, which scores 100 if it passes everything, and else 0.

    A case's calls say what the answer failed, and why.
    """

    rows: AnswerRows = field(kw_only=True)
    counts_errors: bool = False
    """Adds `error_rate`. Between runs, no other figure sees a failing answer turn into a crash."""

    @property
    def parts(self) -> Sequence[JudgedTask]:
        return self.rows.tasks

    @property
    def leads(self) -> bool:
        """Whether `pass_rate` is the run's main figure. If not, the tasks' own figures are."""
        return self.rows.has_checks or self.rows.has_function

    @property
    def has_errors(self) -> bool:
        return any(case.fails_answer for case in self.judgments)

    @property
    def is_repeat(self) -> bool:
        """Whether it says little more than one task's own figure."""
        return not (self.leads or self.rows.counted[1:] or self.facts.get("samples"))

    @property
    def facts(self) -> TaskFacts:
        known: Mapping[str, Any] = self.parts[-1].facts
        shared = {name: known[name] for name in _SHARED_FACTS if name in known}
        own = {"spec": self.compiled.spec.model_dump(), "by_judge": {}, "checksums": {}}
        return cast(TaskFacts, shared | own | {"version": 1})

    @cached_property
    def metrics(self) -> Metrics:
        models = list(self.facts["answers"])
        return PassRateMetrics(
            self.compiled, self.asset, models, leads=self.leads, counts_errors=self.counts_errors
        )


def overall_of(tasks: Iterable[JudgedTask], without_checks: Collection[str] = ()) -> Overall | None:
    """Of one source's tasks. None if they have nothing that an answer passes or fails."""
    rows = AnswerRows.of(tasks, without_checks)
    if not (rows and rows.counted):
        return None
    last = rows.tasks[-1]
    spec = TaskSpec(name="overall", protocol="read_answer", scale=(0, 100))
    update: dict[str, Any] = {"name": OVERALL}  # no task file can have this name
    update |= {name: getattr(last.compiled.spec, name) for name in ("answers", "baseline")}
    compiled = CompiledTask(Document({}), spec.model_copy(update=update), last.compiled.registry)
    judgments = list(verdicts(rows.columns, rows.parts))
    return Overall(OVERALL, last.source, compiled, last.asset, judgments, rows=rows)


def with_overall(tasks: Sequence[JudgedTask]) -> list[JudgedTask]:
    """The tasks, and then the overall task of each source that has one."""
    by_source: dict[int, list[JudgedTask]] = {}
    for task in tasks:
        by_source.setdefault(id(task.source), []).append(task)
    return [*tasks, *filter(None, map(overall_of, by_source.values()))]


def verdicts(
    columns: Sequence[Sequence[Judgment | None]], parts: Sequence[Sequence[Part]]
) -> Iterator[Judgment]:
    """An answer that had nothing to pass or fail is left out."""
    faults = CallSource(partial(_faults, columns, parts), CallFacts(("",), False, False, False))
    scores: dict[tuple[str, bool], dict[str, float]] = {}  # shared, since a run may be large
    for place, row in enumerate(zip(*columns, strict=True)):
        cases, passed = list(filter(None, row)), answer_rows.passes(row, parts)
        if not answer_rows.has_verdict(row, parts):
            continue
        last = cases[-1]  # the checks, if there are any, which keep the most columns
        made = Judgment(OVERALL, last.id, max(c.turn for c in cases), last.models, "ok")
        made.item, made.sample, made.same_as = last.item, last.sample, last.same_as
        made.groups = {k: v for c in cases for k, v in c.groups.items()} if row[1:] else last.groups
        if passed is None:
            lacking = next(c for part, c in cells(row, parts) if part.rule and c.is_unscored)
            made.status, made.error = "failed" if lacking.ok else lacking.status, lacking.error
        else:
            model, made.fails_answer = last.models[0], any(case.fails_answer for case in cases)
            made.scores = scores.setdefault((model, passed), {model: 100.0 * passed})
            made.calls = () if passed else StoredCalls(faults, place)
        yield made


def _faults(
    columns: Sequence[Sequence[Judgment | None]], parts: Sequence[Sequence[Part]], place: int
) -> list[Call]:
    row = tuple(column[place] for column in columns)
    cases = list(filter(None, row))
    found = [("error", error) for error in {c.error: 0 for c in cases if c.fails_answer}]
    found += [(p.name, p.reason(case)) for p, case in cells(row, parts) if p.passed(case) is False]
    return [Call("", 0, cases[0].models, reason or "failed", False, name) for name, reason in found]

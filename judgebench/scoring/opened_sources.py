"""Stored judgments, opened for analysis. Nothing here makes a call."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from judgebench.data.assets import AssetStore
from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError, counted, listed, suggest
from judgebench.hooks.registry import Registry
from judgebench.options import ScoreOptions
from judgebench.records.arguments import PathLike, many
from judgebench.records.cases import Judgment
from judgebench.records.results import Provenance, Summary
from judgebench.records.samples import by_model
from judgebench.scoring import labels
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.gates import Condition, Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.off_scale import on_scale
from judgebench.scoring.reparsing import reparsed
from judgebench.scoring.results import Rules, complete
from judgebench.scoring.same_questions import mark_same_questions
from judgebench.store.judgment_files import Openable, Source, open_sources
from judgebench.store.versions import versions
from judgebench.task.catalog import Catalog, asset_folders
from judgebench.task.checking import resolved
from judgebench.task.compiled import CompiledTask
from judgebench.task.yaml_file import Document
from judgebench.terminal import Reporter

Sources = PathLike | Sequence[PathLike | Openable]


@dataclass(kw_only=True)
class OpenedSources(ScoreOptions):
    is_about_judge: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reporter = Reporter(self.quiet)
        self.registry = Registry(self.reporter.warn, self.plugins)
        self._gates = [Gate.parse(text) for text in many(self.gate)]
        self._store = AssetStore(asset_folders(many(self.assets)), self.reporter)
        given = _distinct(self.sources)
        everything = self._open([*given, *_distinct(self.labels)])
        self.opened, self.label_sources = everything[: len(given)], everything[len(given) :]
        self.tasks = [self._task(name, source) for source in self.opened for name in source.tasks]
        self.unreached = [task for task in self.tasks if not task.judgments]
        self.tasks = [task for task in self.tasks if task.judgments]
        if not self.tasks:
            raise InputError("these sources hold no judgment: every row is empty or was left out.")
        self._check_baseline()
        self._shown_as_examples = 0
        if self.label_sources:
            self._add_labels()
            self.leave_out_examples()
        for task in self.tasks:  # last, since a label names the one answer that it is about
            samples = task.source.recorded.samples
            if not (self.is_about_judge and labels.has_votes_among(task.judgments, samples)):
                task.judgments = by_model(task.judgments, samples)

    def leave_out_examples(self) -> None:
        """Labels that a judge was taught with are no test of it."""
        for task in self.tasks:
            task.judgments, number = labels.without_examples(task.judgments, task.compiled)
            self._shown_as_examples += number
            if number:
                self.reporter.warn(
                    f"{task.source.path}: the labels on {counted(number, 'case')} are left out, "
                    f"since the judge was shown them as examples in {task.name}."
                )
            spec = task.compiled.spec
            if (spec.guidance or spec.calibration) and any(j.labels for j in task.judgments):
                self.reporter.warn(
                    f"{task.name} has guidance or a calibration. If that was drawn from these "
                    "labels, they flatter the judge: go by what `tune` found, or use new labels."
                )

    def check_gates(self, gates: Sequence[Gate]) -> None:
        for task in self.tasks if gates else ():
            measures = []
            with suppress(InputError):  # the analysis at hand may not need the task's own figures
                measures = task.metrics.measures(task.judgments)
            for gate in gates:
                gate.check_scale(measures, self.reporter.warn)

    def summary(self, add: Callable[[Summary], None], *more_gates: Condition) -> Summary:
        self.check_gates(self._gates)
        judges = dict.fromkeys(name for source in self.opened for name in source.judges)
        provenance: Provenance = {
            "sources": [str(source.path) for source in self.opened],
            "labels": ", ".join(str(source.path) for source in self.label_sources) or None,
            "tasks": {k: v for s in self.opened for k, v in s.provenance.get("tasks", {}).items()},
            "judges": [{"name": name} for name in judges],
            "upstream_rules": self.upstream_rules,
            "versions": versions(),
        }
        usage = {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}
        blank = Summary([], {"calls": 0, "cached": 0}, usage, provenance)
        if self._shown_as_examples:
            blank.counts["shown_as_examples"] = self._shown_as_examples
        for path in self.stopped_early:
            self.reporter.warn(
                f"The run {path} used --stop-when-decided, so ordinary intervals would be too "
                "narrow. Use those in its results.json."
            )
        rules = Rules([*self._gates, *more_gates], self.max_failures, must_be_complete=False)
        return complete(blank, [*self.tasks, *self.unreached], add, rules, self.reporter)

    def summary_of(self, analyses: Iterable[Analysis], *more_gates: Condition) -> Summary:
        return self.summary(lambda summary: add_figures(summary, *analyses), *more_gates)

    @property
    def stopped_early(self) -> list[str]:
        return [str(task.source.path) for task in self.tasks if task.facts.get("stopped_early")]

    def _open(self, given: Sequence[Openable]) -> list[Source]:
        named = self.baseline or self.settings.get("baseline")
        baseline = named if isinstance(named, str) else None
        return open_sources(given, self.registry, self.reporter, self.upstream_rules, baseline)

    def _task(self, name: str, source: Source) -> JudgedTask:
        """The task is as a run folder recorded it, or else as it is installed."""
        judgments = [j for j in source.recorded.judgments if j.task == name]
        for judgment in judgments:
            judgment.turn = judgment.turn or 1  # only as labels may rows leave their turn open
        if facts := source.provenance.get("tasks", {}).get(name, {}):
            fields = {**facts["spec"], "upstream": facts["upstream"]}
            document = Document(fields, {(): str(source.path)})
        else:
            catalog = Catalog(self.registry.task_paths())
            # A label file may name a task of the user's own.
            plain = "single" if len(judgments[0].models) == 1 else "pairwise"
            document = catalog.named(name if name in catalog.names else plain)
        changes = {**source.recorded.overrides, **self.settings}
        changes |= {"baseline": self.baseline} if self.baseline else {}
        document = resolved(document, ["upstream"] * self.upstream_rules, changes)
        seed = source.provenance.get("seed", 0) if self.seed is None else self.seed
        compiled = CompiledTask.of(document, self.registry, seed)
        if self.reparse or (self.upstream_rules and facts.get("upstream")):
            by_judge = {
                judge: CompiledTask.of(Document({**document.data, **own}), self.registry, seed)
                for judge, own in facts.get("by_judge", {}).items()
            }
            settings = (source.provenance.get("repeats", 1), not self.upstream_rules)
            judgments = [reparsed(j, compiled, by_judge, *settings) for j in judgments]
        elif not (source.provenance or source.recorded.are_votes or self.upstream_rules):
            is_chosen = "scale" in changes
            judgments = on_scale(
                judgments, compiled.scale, is_chosen, str(source.path), self.reporter
            )
        mark_same_questions(judgments, compiled.spec)
        files = TaskFiles(compiled.spec.assets, self._store, self.reporter)
        return JudgedTask(name, source, compiled, files.content, judgments)

    def _check_baseline(self) -> None:
        models = {model for task in self.tasks for j in task.judgments for model in j.models}
        models |= {model for s in self.opened for model, _ in s.recorded.samples.values()}
        if self.baseline and self.baseline not in models:
            hint = suggest(self.baseline, models)
            raise InputError(f"the baseline {self.baseline!r} is not among the models. {hint}")

    def _add_labels(self) -> None:
        """Each file is joined by itself, since files may be of different kinds."""
        wanted = [s for s in self.label_sources if labels.has_raters(s.recorded, self.raters)]
        by_task: dict[int, list[list[Judgment]]] = {}
        for source in wanted or self.label_sources:
            for task, judgments in self._labelled(source):
                by_task.setdefault(id(task), []).append(judgments)
        for task in self.tasks:
            if id(task) in by_task:
                task.judgments = labels.merged(by_task[id(task)], self.reporter)

    def _labelled(self, source: Source) -> Iterator[tuple[JudgedTask, list[Judgment]]]:
        path, said = source.path, source.recorded.judgments
        if not (source.provenance or source.recorded.are_votes or self.upstream_rules):
            said = [j for name in source.tasks for j in self._task(name, source).judgments]
        unnamed = str(path) if len(self.label_sources) > 1 else ""
        given = labels.as_labels(said, self.raters, str(path), unnamed)
        if failed := [judgment for judgment in said if judgment.status == "failed"]:
            self.reporter.warn(
                f"{path}: no label can be read in {counted(len(failed), 'row')}, such as id "
                f"{failed[0].id}: {failed[0].error}."
            )
        models = {judgment.models[-1] for task in self.tasks for judgment in task.judgments}
        if given[0].sample:
            owners = {k: m for s in self.opened for k, (m, _) in s.recorded.samples.items()}
            models = {owners.get(name, name) for name in models}
        if given[0].models == ("",) and len(models) > 1:
            raise InputError(
                f"{path}: add a `model` column, since there are several: {listed(sorted(models))}."
            )
        labelled = {source.plain_name(label.task) for label in given}
        for task in self.tasks:
            own = [x for x in given if source.plain_name(x.task) == task.compiled.spec.name]
            # Labels may be of another task, unless they are of one beside this in its source.
            if not own and labelled & set(map(task.source.plain_name, task.source.tasks)):
                continue
            own = labels.on_samples(own or given, task.source.recorded.samples)
            if source.recorded.are_votes:
                own = labels.checked(own, task.compiled, str(path), self.reporter)
            yield task, labels.with_labels(task.judgments, own, str(path), self.reporter)


def _distinct(sources: object) -> list[Openable]:
    given = [Path(x).expanduser() if isinstance(x, str | os.PathLike) else x for x in many(sources)]
    return list({one if isinstance(one, Path) else id(one): one for one in given}.values())

"""Stored judgments, opened for analysis. Nothing here makes a call."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from judgebench.analysis.label_join import unused
from judgebench.data.assets import AssetStore
from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError, counted, suggest
from judgebench.files import json_line
from judgebench.hooks.registry import Registry
from judgebench.options import ScoreOptions
from judgebench.records.arguments import PathLike, many
from judgebench.records.results import Provenance, Summary, TaskFacts
from judgebench.records.samples import by_model
from judgebench.saved.judgment_files import Openable, Source, open_sources
from judgebench.saved.versions import versions
from judgebench.scoring import labels
from judgebench.scoring.figures import Analysis, add_figures
from judgebench.scoring.gates import Condition, Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.off_scale import on_scale
from judgebench.scoring.reparsing import reparsed
from judgebench.scoring.results import Rules, complete
from judgebench.scoring.same_questions import mark_same_questions
from judgebench.scoring.task_groups import gates_on_parts
from judgebench.store import Judgments, Store
from judgebench.task.catalog import Catalog, asset_folders
from judgebench.task.checking import resolved
from judgebench.task.compiled import CompiledTask
from judgebench.task.yaml_file import Document
from judgebench.terminal import Reporter

Sources = PathLike | Sequence[PathLike | Openable]


@dataclass(kw_only=True)
class OpenedSources(ScoreOptions):
    """The sources' tasks, each with its judgments and their labels."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reporter = Reporter(self.quiet)
        self.registry = Registry(self.reporter.warn, self.plugins)
        self.gates = [Gate.parse(text) for text in many(self.gate)]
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
            files = list(map(self._checked, self.label_sources))
            is_positive_chosen = "positive" in self.settings
            labels.add_labels(self.tasks, files, self.raters, is_positive_chosen, self.reporter)
            self.leave_out_examples()

    def warn_of_unused_labels(self) -> None:
        for task in self.tasks:
            if reasons := unused(task.judgments):
                total = len({id(label) for case in task.judgments for label in case.labels})
                whys = "; ".join(f"{number:,} {why}" for why, number in reasons.most_common())
                self.reporter.warn(
                    f"{task.source.path}: {reasons.total():,} of {counted(total, 'label')} on "
                    f"{task.name} cannot be used: {whys}."
                )

    def leave_out_examples(self) -> None:
        """A label that the judge was shown as an example does not test it."""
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
        measures = []
        for task in self.tasks if gates else ():
            with suppress(InputError):  # the analysis at hand may not need the task's own figures
                measures += task.metrics.measures(task.judgments)
        for source in self.opened:
            for gate in gates_on_parts(gates, source.provenance.get("groups", {})):
                gate.check_scale(measures, self.reporter.warn)

    def summary(self, add: Callable[[Summary], None], *more_gates: Condition) -> Summary:
        self.check_gates(self.gates)
        judges = dict.fromkeys(name for source in self.opened for name in source.judges)
        provenance: Provenance = {
            "sources": [str(source.path) for source in self.opened],
            "labels": ", ".join(str(source.path) for source in self.label_sources) or None,
            "tasks": self._task_facts(),
            "judges": [{"name": name} for name in judges],
            "upstream_rules": self.upstream_rules,
            "versions": versions(),
        }
        if groups := {k: v for s in self.opened for k, v in s.provenance.get("groups", {}).items()}:
            provenance["groups"] = groups
        usage = {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}
        blank = Summary([], {"calls": 0, "cached": 0}, usage, provenance)
        if self._shown_as_examples:
            blank.counts["shown_as_examples"] = self._shown_as_examples
        for path in self.stopped_early:
            self.reporter.warn(
                f"The run {path} used --stop-when-decided, so ordinary intervals would be too "
                "narrow. Use those in its results.json."
            )
        rules = Rules([*self.gates, *more_gates], self.max_failures, must_be_complete=False)
        return complete(blank, [*self.tasks, *self.unreached], add, rules, self.reporter)

    def _task_facts(self) -> dict[str, TaskFacts]:
        """Those of the last source. If any has only a part of a task, the task counts as a part."""
        found: dict[str, TaskFacts] = {}
        for source in self.opened:
            for name, facts in source.provenance.get("tasks", {}).items():
                earlier, found[name] = found.get(name, facts), facts.copy()
                if earlier.get("is_subset"):
                    found[name]["is_subset"] = True
                if earlier.get("part") != facts.get("part"):
                    found[name].pop("part", None)
        return found

    def summary_of(self, analyses: Iterable[Analysis]) -> Summary:
        return self.summary(lambda summary: add_figures(summary, *analyses))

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
            judgment.turn = judgment.turn or 1  # a label may name no turn, but a judgment has one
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
        is_checks = "uses_scores" in facts
        if facts.get("uses_scores") and (self.reparse or self.upstream_rules):
            raise InputError(
                f"the checks of {source.path} tested its scores as they were first read. To read "
                "the replies in another way, run it again: cached replies cost nothing."
            )
        if is_checks:  # changes are meant for the run's tasks
            changes = {path: value for path, value in changes.items() if path == "baseline"}
        document = resolved(document, ["upstream"] * self.upstream_rules, changes)
        seed = source.provenance.get("seed", 0) if self.seed is None else self.seed
        compiled = CompiledTask.of(document, self.registry, seed)
        if not is_checks and (self.reparse or (self.upstream_rules and facts.get("upstream"))):
            by_judge = {
                judge: CompiledTask.of(Document({**document.data, **own}), self.registry, seed)
                for judge, own in facts.get("by_judge", {}).items()
            }
            settings = (source.provenance.get("repeats", 1), not self.upstream_rules)
            again = (reparsed(j, compiled, by_judge, *settings) for j in judgments)
            kept = Judgments(Store())
            judgments = [kept.add(j, json_line(j.to_json())) for j in again]  # replies leave memory
        elif not (source.provenance or source.recorded.are_votes or self.upstream_rules):
            is_chosen = "scale" in changes
            judgments = on_scale(
                judgments, compiled.scale, is_chosen, str(source.path), self.reporter
            )
        mark_same_questions(judgments, compiled.spec, facts.get("inputs", ()))
        judgments = by_model(judgments, source.recorded.samples)
        files = TaskFiles(compiled.spec.assets, self._store, self.reporter)
        return JudgedTask(name, source, compiled, files.content, judgments)

    def _check_baseline(self) -> None:
        models = {model for task in self.tasks for j in task.judgments for model in j.models}
        models |= {model for s in self.opened for model, _ in s.recorded.samples.values()}
        if self.baseline and self.baseline not in models:
            hint = suggest(self.baseline, models)
            raise InputError(f"the baseline {self.baseline!r} is not among the models. {hint}")

    def _checked(self, source: Source) -> Source:
        """In another tool's file, mark the scores that are off the scale as failed."""
        if source.provenance or source.recorded.are_votes or self.upstream_rules:
            return source
        judgments = [j for name in source.tasks for j in self._task(name, source).judgments]
        return replace(source, recorded=replace(source.recorded, judgments=judgments))


def _distinct(sources: object) -> list[Openable]:
    given = [Path(x).expanduser() if isinstance(x, str | os.PathLike) else x for x in many(sources)]
    return list({one if isinstance(one, Path) else id(one): one for one in given}.values())

"""Read the data for compiled tasks, and rehearse. Whatever goes wrong here costs nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from pathlib import Path

from judgebench.data.images import ImageLoader
from judgebench.data.items import ItemLoader
from judgebench.data.visible import Thinking
from judgebench.errors import InputError, listed, suggest
from judgebench.options.kinds import named_files
from judgebench.records.cases import Item
from judgebench.records.results import Commit
from judgebench.records.samples import sample_name
from judgebench.runner import generation, git, pitfalls, rehearsal
from judgebench.runner.compiling import RunSetup, TaskSetup
from judgebench.runner.early_stopping import EarlyStopping
from judgebench.runner.loaded_task import LoadedTask
from judgebench.store import Items, Store
from judgebench.task.checking import blamed_on
from judgebench.task.spec import TaskSpec


@dataclass(frozen=True)
class Plan:
    run: RunSetup
    tasks: Sequence[LoadedTask]
    store: Store
    early_stops: Sequence[EarlyStopping] = ()
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def commit(self) -> Commit | None:
        """Not looked up if there is no run folder, as for each batch of a `Grader`."""
        return None if self.run.options.output is False else git.commit_in(Path())


def make_plan(
    run: RunSetup, placeholders: bool = False, only_answered: bool = False, one_model: bool = False
) -> Plan:
    """With `placeholders`, two made-up models answer, which is enough to see the prompts.

    With `one_model`, all the answers files are the work of one model.
    """
    options, store = run.options, Store()
    tasks = [
        _load(run, setup, store, placeholders, only_answered, one_model) for setup in run.tasks
    ]
    rehearsed = [rehearsal.rehearse(task) for task in tasks]
    stops = [
        EarlyStopping(one.task, one.judgments, options.seed, options.max_failures)
        for one in rehearsed
        if options.stop_when_decided
    ]
    if not any(stop.is_pair for stop in stops):  # it adds a figure of its own
        rehearsal.check_gates(run.gates, rehearsed, run.reporter)
    for gate, one in product(run.gates, rehearsed):
        gate.check_scale(one.measures(), run.reporter.warn)
    for task in tasks:
        for warning in pitfalls.warnings(task, options):
            run.reporter.warn(warning)
    if run.model and not options.dry_run:
        for judge in run.judges:
            judge.backend.check()  # before the answers are paid for
    return Plan(run, tasks, store, stops)


def _load(
    run: RunSetup,
    setup: TaskSetup,
    store: Store,
    placeholders: bool,
    only_answered: bool,
    one_model: bool,
) -> LoadedTask:
    options, spec = run.options, setup.compiled.spec
    files = options.answer_files or ({} if run.model else named_files(spec.answers.files))
    answers = _placeholder_models(spec) if placeholders else _with_generated(files, run, spec)
    published = {
        f"{name} (published)" if name in answers else name: one
        for name, one in spec.published.items()
        if options.with_published
    }
    theirs = {name: setup.files.add_asset(name, one.answers) for name, one in published.items()}
    with nullcontext() if options.baseline else blamed_on(setup.compiled.document, "baseline"):
        _check_baseline(spec, answers | theirs)
    loader = ItemLoader(
        spec,
        setup.compiled.document,
        setup.files,
        run.registry.formats(),
        setup.as_written,
        explains=not setup.is_sample,
        samples=options.samples,
        only_answered=only_answered,
    )
    for model, number in product(files, range(1, (options.samples or 0) + 1)):
        loader.thinking.model_of[sample_name(model, number)] = model
    if one_model:
        loader.thinking.model_of = dict.fromkeys(files, "")
    loaded = loader.load(files, options.limit, options.ids, options.allow_missing, theirs)
    stored = Items(store)
    items = list(map(stored.add, _made_ready(loaded, run, setup, store, loader.thinking)))
    samples = _samples(run, spec, loader.names)
    figures = {name: one.figures for name, one in published.items()}
    repeated = options.repeats > 1
    task = LoadedTask(
        setup, items, stored, answers | theirs, figures, repeated, samples, loader.lines
    )
    task.unwritten = [
        name for model in answers if model not in files for name in task.names_of(model)
    ]
    return task


def _made_ready(
    items: Iterable[Item], run: RunSetup, setup: TaskSetup, store: Store, thinking: Thinking
) -> Iterator[Item]:
    images = ImageLoader(setup.compiled.spec.images, setup.files, store)
    needs_images = bool(run.model) or any(one.spec.shows_images for one in setup.variants)
    for item in items:
        if not run.options.keep_thinking:
            thinking.drop(item)
        images.attach(item, needs_images)
        yield item
    for warning in thinking.warnings():
        run.reporter.warn(warning)


def _samples(run: RunSetup, spec: TaskSpec, read: dict[str, list[str]]) -> dict[str, list[str]]:
    if (number := run.options.samples or 1) == 1:
        return {}
    samples = {model: names for model, names in read.items() if len(names) > 1}
    if run.model:
        model = generation.model_name(run.model)
        samples[model] = [sample_name(model, n) for n in range(1, number + 1)]
        params = run.model.merged_params(spec.generation.params())
        if params.get("temperature") == 0 and not spec.generation.by_category:
            run.reporter.warn(
                f"{model} answers at temperature 0, so its {number} answers to a question will be "
                "nearly the same. Add --model-args temperature=0.8"
            )
        if "seed" in params:
            run.reporter.warn(
                "With a seed in --model-args, a server may give the same answer every time. "
                "Use --seed in its place."
            )
    if not samples:
        raise InputError(
            f"--samples {number}: {spec.name} has only one answer to each question here. Repeat a "
            "question's id or text in several rows, list the answers in one row, or use --model."
        )
    if single := sorted(read.keys() - samples.keys() - {spec.baseline and spec.baseline.name}):
        run.reporter.warn(f"There is only one answer to each question from {listed(single)}.")
    return samples


def _with_generated(files: dict[str, str], run: RunSetup, spec: TaskSpec) -> dict[str, str]:
    if not run.model:
        return files
    if not spec.questions and not files:
        raise InputError(f"{spec.name} has no questions of its own for --model. Add --data FILE.")
    name = generation.model_name(run.model)
    if name in files:
        raise InputError(f"--model and {files[name]} are both named {name!r}. Use NAME=FILE.")
    return {**files, name: run.model.name}


def _check_baseline(spec: TaskSpec, answers: dict[str, str]) -> None:
    if not (baseline := spec.baseline):
        return
    if baseline.source and baseline.name in answers:
        raise InputError(
            f"{baseline.name!r} is the name of the task's own baseline. "
            f"Give yours another: --answers NAME={answers[baseline.name]}"
        )
    if not baseline.source and baseline.name not in answers:
        raise InputError(
            f"the baseline {baseline.name!r} is not among the answers. "
            + suggest(baseline.name, answers)
        )


def _placeholder_models(spec: TaskSpec) -> dict[str, str]:
    baseline = [spec.baseline.name] if spec.baseline and not spec.baseline.source else []
    return dict.fromkeys(["model 1", "model 2", *baseline], "placeholder")

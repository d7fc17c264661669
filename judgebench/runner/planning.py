"""Read the data for compiled tasks, and rehearse. Whatever goes wrong here costs nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial, reduce
from itertools import chain, product
from operator import or_
from pathlib import Path
from typing import Any

from judgebench.analysis.pass_rate import PassRate
from judgebench.data.choice import Choice
from judgebench.data.images import ImageLoader
from judgebench.data.items import ItemLoader
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.row_filter import RowFilter
from judgebench.data.visible import Thinking
from judgebench.errors import InputError, counted, listed, suggest
from judgebench.options.kinds import named_files
from judgebench.records.cases import Item
from judgebench.records.results import Commit, in_words
from judgebench.records.rows import NAMES, column_name
from judgebench.records.samples import sample_name
from judgebench.records.transcripts import MEASURES, OF_AN_ANSWER
from judgebench.runner import git, pitfalls, rehearsal, task_groups
from judgebench.runner.app import App
from judgebench.runner.check_helpers import Helpers
from judgebench.runner.checking import Checking
from judgebench.runner.compiling import RunSetup, TaskSetup
from judgebench.runner.controls import Controls, tasks_with_controls
from judgebench.runner.early_stopping import EarlyStopping
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.pilot import Pilot
from judgebench.scoring.answer_rows import Asked, grades_each_answer, parts_of, why_apart
from judgebench.scoring.fingerprint import EVERY_COLUMN
from judgebench.scoring.task_groups import Groups, gates_on_parts
from judgebench.store import Items, Store
from judgebench.task.checking import blamed_on
from judgebench.task.spec import Generation, TaskSpec
from judgebench.task.usage import usage_of

_FROM_THE_TASK = ("criteria", "criterion", "classes", "claim", "persona", "discussion")


@dataclass(frozen=True)
class Plan:
    run: RunSetup
    tasks: Sequence[LoadedTask]
    store: Store
    early_stops: Sequence[EarlyStopping] = ()
    checking: Checking | None = None
    for_rewards: bool = False
    controls: dict[str, Controls] = field(default_factory=dict)
    pilots: Mapping[str, Pilot] = field(default_factory=dict)
    """Like `controls`, by task."""
    groups: Groups = field(default_factory=dict)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def commit(self) -> Commit | None:
        """Not looked up if there is no run folder, as for each batch of a `Grader`."""
        options, apps = self.run.options, self.run.apps
        if options.output is False:
            return None
        folders = [*(app.folder for app in apps), Path(options.config or "").expanduser().parent]
        return next(filter(None, map(git.commit_in, dict.fromkeys(folders))), None)


def make_plan(
    run: RunSetup,
    placeholders: bool = False,
    only_answered: bool = False,
    for_rewards: bool = False,
) -> Plan:
    """With `placeholders`, two made-up models answer, which is enough to see the prompts.

    With `for_rewards`, the answers are a trainer's completions.
    """
    options, store = run.options, Store()
    _share_usage(run.tasks)
    tasks = [
        _load(run, setup, store, placeholders, only_answered, for_rewards) for setup in run.tasks
    ]
    for app, task in product(run.apps, tasks):
        app.check_names(task.items, task.setup.files.columns_seen)
    has_pass_rate = _has_pass_rate(run, tasks)
    rehearsed = [rehearsal.rehearse(task) for task in tasks]
    rehearsal.check_names_differ(rehearsed)
    checking = Checking(run.checks, tasks[-1], tasks[:-1], run.models) if run.checks else None
    if checking:
        made_up = (judgment for one in rehearsed for judgment in one.judgments)
        checking.rehearse(made_up, is_batch=only_answered)
    stops = _early_stops(run, rehearsed) if options.stop_when_decided else []
    groups = {} if placeholders else task_groups.planned(run.groups, rehearsed)
    if not any(stop.is_pair for stop in stops):  # it adds a figure of its own
        averages = [group["name"] for group in groups.values()]
        rehearsal.check_gates(run.gates, rehearsed, has_pass_rate, run.reporter, averages)
    measures = [measure for one in rehearsed for measure in one.measures()] if run.gates else []
    for gate in gates_on_parts(run.gates, groups):
        gate.check_scale(measures, run.reporter.warn)
    for task in tasks:
        task.blames_answers = has_pass_rate
        pitfalls.tell_of(task, run)
    pilots = {pilot.task.name: pilot for pilot in _pilots(run, tasks)}
    tested = tasks_with_controls(rehearsed) if options.controls else []
    controls = {task.name: Controls(options.seed) for task in tested}
    if run.models and not options.dry_run:
        for endpoint in run.endpoints if run.models[1:] else run.judges:
            endpoint.backend.check()  # before the answers are paid for
    return Plan(run, tasks, store, stops, checking, for_rewards, controls, pilots, groups)


def _pilots(run: RunSetup, tasks: Sequence[LoadedTask]) -> Iterator[Pilot]:
    for task in tasks:
        if not (task.setup.asks and (agreement := task.setup.compiled.promised_agreement)):
            continue
        if len(task.setup.setups) < 2:
            raise InputError("panel.agreement needs two judges. Name the cheaper one first.")
        if run.options.stop_when_decided:
            raise InputError("panel.agreement is about a whole run; drop --stop-when-decided.")
        yield Pilot(task, agreement, run.options.seed)


def _share_usage(tasks: Sequence[TaskSetup]) -> None:
    if tasks[1:]:
        kept = [setup.files.kept for setup in tasks]
        whole = KeptColumns(reduce(or_, (k.usage for k in kept)), any(k.has_plugin for k in kept))
        for setup in tasks:
            setup.files.kept_by_run = whole


def _has_pass_rate(run: RunSetup, tasks: Sequence[LoadedTask]) -> bool:
    own = [task for task in tasks if grades_each_answer(task.setup.compiled)]
    if not any(part.rule for task in own for part in parts_of(task.name, task.setup.compiled)):
        return False
    asked = [Asked(task.spec, [item.id for item in task.items], task.answers) for task in own]
    problem = why_apart(asked, [model.params for model in run.chat_models])
    if problem and (run.checks or any(gate.metric in PassRate.metrics for gate in run.gates)):
        raise InputError(f"pass_rate needs the tasks to grade the same answers, but {problem}.")
    is_apart = own[1:] and run.options.stop_when_decided and not run.checks
    return not (problem or is_apart)


def _early_stops(run: RunSetup, rehearsed: Sequence[rehearsal.Rehearsed]) -> list[EarlyStopping]:
    """With checks, all the tasks stop together, by `pass_rate`."""
    settings = run.options.seed, run.options.max_failures
    if run.checks:
        return [EarlyStopping([one.task for one in rehearsed], [], *settings)]
    return [EarlyStopping([one.task], one.judgments, *settings) for one in rehearsed]


def _load(
    run: RunSetup,
    setup: TaskSetup,
    store: Store,
    placeholders: bool,
    only_answered: bool,
    for_rewards: bool,
) -> LoadedTask:
    options, spec = run.options, setup.compiled.spec
    files = options.answer_files or ({} if run.models else named_files(spec.answers.files))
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
        literal_answers=for_rewards,
    )
    for model, number in product(files, range(1, (options.samples or 0) + 1)):
        loader.thinking.model_of[sample_name(model, number)] = model
    loaded = loader.load(files, _choice(run, setup), options.allow_missing, theirs)
    stored = Items(store)
    add = partial(stored.add, gains_transcripts=bool(run.apps or (run.models and spec.is_checks)))
    items = list(map(add, _made_ready(loaded, run, setup, store, loader.thinking)))
    if not items:
        raise InputError(f"{spec.name} takes none of the chosen questions. Choose more.")
    samples = _samples(run, spec, loader.names)
    figures = {name: one.figures for name, one in published.items()}
    repeated = options.repeats > 1
    task = LoadedTask(
        setup, items, stored, answers | theirs, figures, repeated, samples, loader.lines
    )
    if run.chat_models:
        task.generation = _generation(setup)
    task.part, task.why_missing = loader.part, loader.why_missing
    if task.part:
        run.reporter.say_once(f"Taking {in_words(task.part)}.")
    elif options.where:
        run.reporter.say_once(f"--where keeps all {counted(len(items), 'question')}.")
    task.unwritten = [
        name for model in answers if model not in files for name in task.names_of(model)
    ]
    for app in run.apps:
        task.stand_ins |= dict.fromkeys(task.names_of(app.label), _stand_ins(app, task))
    if spec.questions and spec.questions.source not in files.values():
        task.input_columns, task.read_columns = _input_columns(run, task), _read_columns(task)
    elif spec.is_checks:
        usage, answers_own = setup.files.kept.of_code, {*OF_AN_ANSWER, *chain(*MEASURES.values())}
        task.unplaced = sorted({*usage.columns, *[EVERY_COLUMN] * usage.shows_all} - answers_own)
    return task


def _generation(setup: TaskSetup) -> Generation:
    given = setup.compiled.spec.generation
    if not (given.system or "").startswith("asset:"):
        return given
    with blamed_on(setup.compiled.document, "generation", "system"):
        if not isinstance(text := setup.files.content(str(given.system).partition(":")[2]), str):
            raise InputError(f"{given.system} must be a text.")
    return given.model_copy(update={"system": text})


def _choice(run: RunSetup, setup: TaskSetup) -> Choice:
    """In `pass_rate`, an answer that one task drew and another did not would pass unjudged."""
    options, own = run.options, setup.compiled.spec.questions
    others = (one.compiled.spec.questions for one in run.tasks if grades_each_answer(one.compiled))
    is_shared = any(own and x and x.source == own.source and x.only != own.only for x in others)
    functions = {k: v for k, v in Helpers([], {}).functions().items() if not k.startswith("called")}
    where = RowFilter(options.where, functions) if options.where else None
    return Choice(where, options.ids, options.limit, options.seed, is_shared)


def _stand_ins(app: App, task: LoadedTask) -> dict[str, Any]:
    """So that a prompt is not refused for lack of what the function may return."""
    if task.spec.is_checks:
        return {"latency": 1.0, "cost": 0.0}
    given = set(map(column_name, task.setup.files.columns_seen))
    lacking = usage_of(task.spec).shown - given - {*NAMES, *_FROM_THE_TASK}
    fields = {name: f"<its {name}>" for name in lacking if app.may_return(name)}
    if app.may_return(*NAMES["context"], *NAMES["tool_calls"], *NAMES["messages"]):
        fields["context"] = "<its context>"
    return fields


def _input_columns(run: RunSetup, task: LoadedTask) -> list[str]:
    named = task.setup.files.kept.of_code.columns
    named |= {"context"} if any(app.sees_context for app in run.apps) else set()
    items = task.items if named else ()
    return sorted({name for item in items for name in item.fields if name in named})


def _read_columns(task: LoadedTask) -> list[str]:
    """Also those that the questions lack, since to remove a column is to change them."""
    usage = task.setup.files.kept.usage
    names = {*usage.shown, *task.setup.files.kept.of_code.columns, *task.input_columns}
    return sorted(names | {*["context"] * usage.uses("context"), *[EVERY_COLUMN] * usage.shows_all})


def _made_ready(
    items: Iterable[Item], run: RunSetup, setup: TaskSetup, store: Store, thinking: Thinking
) -> Iterator[Item]:
    images = ImageLoader(setup.compiled.spec.images, setup.files, store)
    is_for_judge = any(one.spec.shows_images for one in setup.variants)
    for item in items:
        if not run.options.keep_thinking:
            thinking.drop(item)
        images.attach(item, is_for_judge or bool(run.chat_models))
        yield item
    images.report()
    for warning in thinking.warnings():
        run.reporter.warn(warning)


def _samples(run: RunSetup, spec: TaskSpec, read: dict[str, list[str]]) -> dict[str, list[str]]:
    if (number := run.options.samples or 1) == 1:
        return {}
    samples = {model: names for model, names in read.items() if len(names) > 1}
    for label in (one.label for one in run.models):
        samples[label] = [sample_name(label, n) for n in range(1, number + 1)]
    for endpoint in run.chat_models:
        model, params = endpoint.label, endpoint.merged_params(spec.generation.params())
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
    if not run.models:
        return files
    # In a file of answers, a function would take the passages and columns of another model.
    if not spec.questions and (run.apps or not files):
        lack = (
            "there are no questions"
            if spec.is_checks
            else f"{spec.name} has no questions of its own"
        )
        raise InputError(f"{lack} for --model. Add --data FILE.")
    return files | {model.label: model.name for model in run.models}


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

"""Compile the tasks and judges that options name. No questions or answers are read here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from judgebench.data.assets import AssetStore
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.task_files import TaskFiles
from judgebench.engine.endpoint import Endpoint
from judgebench.errors import InputError, listed
from judgebench.hooks.protocol import JudgeSetup, Protocol
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.records.arguments import many
from judgebench.records.cases import CHECKS
from judgebench.records.secrets import refuse_secret_settings
from judgebench.runner import check_task, data_choice, endpoints
from judgebench.runner.app import App
from judgebench.runner.check import Check, check_of
from judgebench.runner.functions import Loader
from judgebench.scoring.gates import Gate
from judgebench.task.catalog import Catalog, Group, asset_folders
from judgebench.task.checking import checked, resolved
from judgebench.task.compiled import CompiledTask
from judgebench.task.spec import TaskSpec
from judgebench.task.usage import usage_of
from judgebench.task.yaml_file import Document
from judgebench.terminal import Reporter

_WHAT_IS_ASKED = ("questions", "cases", "references", "baseline")


Panel = tuple[Protocol, Sequence[JudgeSetup]]


@dataclass(frozen=True)
class TaskSetup:
    """One task with its judges, ready for any data."""

    name: str
    """The task's, with the judge's added where several judges each run it alone."""
    judges: Sequence[Endpoint]
    variants: Sequence[CompiledTask]
    """The variant of the task that each judge gets."""
    setups: Sequence[JudgeSetup]
    protocol: Protocol
    files: TaskFiles
    is_sample: bool
    upstream: CompiledTask
    """The same task under `--upstream-rules`, kept so that `score` can apply them later."""
    as_written: TaskSpec | None = None
    """The task before the user's changes, if those gave it other questions."""
    repeats: int = 1

    def panel_of(self, setups: Sequence[JudgeSetup], from_pilot: float = inf) -> Panel:
        """For a cascade: some of its judges, and the protocol that they follow."""
        return self.compiled.whole_protocol(setups, self.repeats, from_pilot), setups

    @property
    def compiled(self) -> CompiledTask:
        return self.variants[0]

    @property
    def asks(self) -> bool:
        return self.setups[0].protocol.asks


@dataclass(frozen=True)
class RunSetup:
    options: RunOptions
    registry: Registry
    reporter: Reporter
    judges: Sequence[Endpoint]
    models: Sequence[Endpoint | App]
    gates: Sequence[Gate]
    documents: Sequence[Document]
    tasks: Sequence[TaskSetup] = ()
    """The checks, if there are any, are the last."""
    checks: Sequence[Check] = ()
    groups: Sequence[Group] = ()
    spent: float = 0.0
    """What the command's earlier calls took of `--max-cost`."""

    @property
    def chat_models(self) -> list[Endpoint]:
        return [model for model in self.models if isinstance(model, Endpoint)]

    @property
    def apps(self) -> list[App]:
        return [model for model in self.models if isinstance(model, App)]

    @property
    def endpoints(self) -> list[Endpoint]:
        return [*self.judges, *self.chat_models]


def compile_run(options: RunOptions, reporter: Reporter, may_sample: bool = True) -> RunSetup:
    """Without `may_sample`, no task uses its sample data, since the answers will come later."""
    registry = Registry(reporter.warn, options.plugins)
    documents, groups = [], []
    if options.task:
        catalog = Catalog.of(registry, options.include_path, options.assets)
        documents, groups = catalog.select(many(options.task)), list(catalog.groups.values())
    documents.sort(key=lambda document: document.data["name"])
    for document in documents:
        refuse_secret_settings(document.data, document.where())
    judges = endpoints.judge_endpoints(options, registry) if documents else []
    gates = [Gate.parse(text) for text in many(options.gate)]
    loader = Loader(Path(options.config or "").expanduser().parent)
    models = endpoints.models_of(options, registry, loader)
    checks = [check_of(name, test, loader) for name, test in (options.checks or {}).items()]
    run = RunSetup(
        options, registry, reporter, judges, models, gates, documents, (), checks, groups
    )
    tasks = compile_tasks(run, may_sample)
    run = replace(run, tasks=tasks, judges=judges if any(task.asks for task in tasks) else [])
    if options.with_published and not any(task.compiled.spec.published for task in tasks):
        raise InputError(f"{tasks[0].name} has no published answer sets. Drop --with-published.")
    if options.max_cost is not None:
        _check_cap_can_hold(run)
    return run


def compile_tasks(run: RunSetup, may_sample: bool = True) -> list[TaskSetup]:
    store = AssetStore(asset_folders(run.options.assets), run.reporter)
    tasks = [task for one in _possible(run) for task in _setups(run, one, store, may_sample)]
    return [*tasks, _checks_setup(run, tasks, store, may_sample)] if run.checks else tasks


def _checks_setup(
    run: RunSetup, tasks: Sequence[TaskSetup], store: AssetStore, may_sample: bool
) -> TaskSetup:
    options, specs = run.options, [task.compiled.spec for task in tasks]
    if not specs:
        blank = Document({"name": "data", "generation": {"temperature": 0, "max_tokens": 1024}})
        specs = [checked(resolved(blank, [], data_choice.overrides(options, blank)))]
    has_answers = options.answers or run.models or specs[0].answers.files or not may_sample
    if not has_answers or any(task.is_sample for task in tasks):
        raise InputError("there are no answers to check. Add --answers FILE, or --model.")
    document = check_task.document_of(run.checks, specs, options)
    refuse_secret_settings(document.data, "--check")
    compiled = CompiledTask.of(document, run.registry, options.seed)
    of_code = check_task.usage_of_code(run.checks, run.apps)
    kept = KeptColumns(usage_of(compiled.spec) | of_code, of_code=of_code)
    files = TaskFiles(compiled.spec.assets, store, run.reporter, options.memory, kept)
    protocol, as_written = compiled.protocol(), tasks[0].as_written if tasks else compiled.spec
    setups = [JudgeSetup("", protocol, {})]
    return TaskSetup(CHECKS, [], [compiled], setups, protocol, files, False, compiled, as_written)


def _possible(run: RunSetup) -> list[Document]:
    """Leave out a tag's tasks that a reward model cannot judge."""
    judge = next((judge for judge in run.judges if judge.backend.scores), None)
    unfit = [one for one in run.documents if judge and one.data.get("reward_model") is None]
    if not (judge and unfit):
        return list(run.documents)
    names = [one.data["name"] for one in unfit]
    problem = f"{judge.name} gives one score to an answer, and cannot judge {listed(names)}."
    if len(unfit) == len(run.documents) or set(names) & set(many(run.options.task)):
        raise InputError(f"{problem} Use single, best_of_n, or a task on pairs.")
    run.reporter.warn(f"{problem} The run goes on without.")
    return [one for one in run.documents if one.data["name"] not in names]


def with_task(run: RunSetup, document: Document) -> RunSetup:
    """The run with this task, in place of those that its options name."""
    run = replace(run, documents=[document], groups=())
    run = replace(run, tasks=compile_tasks(run, may_sample=False))
    if run.options.max_cost is not None:
        _check_cap_can_hold(run)
    return run


def _setups(
    run: RunSetup, document: Document, store: AssetStore, may_sample: bool
) -> list[TaskSetup]:
    options = run.options
    overrides = data_choice.overrides(options, document)

    def compiled(*variants: str) -> CompiledTask:
        return CompiledTask.of(resolved(document, variants, overrides), run.registry, options.seed)

    data = data_choice.variant(compiled().spec, options) if may_sample else []
    names = [*data, *(["upstream"] if options.upstream_rules else [])]
    if (options.samples or 1) > 1 and len(options.answer_files) + len(run.models) == 1:
        names.append("among_samples")
    if not options.named_judges:
        _check_needs_no_named_judge(compiled(*names), data == ["sample"], overrides)
    is_apart = len(run.judges) > 1 and not compiled(*names).spec.panel
    as_written = None
    if overrides.keys() & {"questions", "questions.source"}:
        with suppress(InputError):  # the task may be incomplete without the changes
            as_written = CompiledTask.of(resolved(document, names, {}), run.registry).spec
    tasks = []
    for judges in [[judge] for judge in run.judges] if is_apart else [run.judges]:
        variants = [compiled(*names, *_variant_for(judge)) for judge in judges]
        _check_scores_can_mix(variants, judges)
        _check_calibration_fits(spec := variants[0].spec, judges)
        upstream = compiled(*data, "upstream") if judges[0].backend.writes else variants[0]
        kept = KeptColumns.of([*variants, upstream], check_task.usage_of_code(run.checks, run.apps))
        files = TaskFiles(spec.assets, store, run.reporter, options.memory, kept)
        setups = [
            _judge_setup(variant, judge, files, ask_again=not options.upstream_rules)
            for variant, judge in zip(variants, judges, strict=True)
        ]
        tasks.append(
            TaskSetup(
                name=f"{spec.name}@{judges[0].name}" if is_apart else spec.name,
                judges=judges,
                variants=variants,
                setups=setups,
                protocol=variants[0].whole_protocol(setups, options.repeats),
                files=files,
                is_sample=data == ["sample"],
                upstream=upstream,
                as_written=as_written,
                repeats=options.repeats,
            )
        )
    return tasks


def _check_needs_no_named_judge(
    task: CompiledTask, is_sample: bool, overrides: Mapping[str, Any]
) -> None:
    """The embedded judge is the default only on sample data, and where it has been measured."""
    spec, changed = task.spec, {path.partition(".")[0] for path in overrides}
    is_as_measured = spec.embedded_by_default and changed.isdisjoint(_WHAT_IS_ASKED)
    has_variant = spec.embedded is not None
    if not task.protocol().asks or (has_variant and (is_sample or is_as_measured)):
        return
    ways = [
        "--judge openai/MODEL    with your key in OPENAI_API_KEY",
        "--judge anthropic/MODEL, gemini/MODEL or openrouter/OWNER/MODEL    with that key",
        "--judge ollama/MODEL or vllm/MODEL    on this machine",
        "--judge openai/MODEL --judge-args base_url=http://HOST:PORT/v1    for any other server",
        "--judge hf/OWNER/NAME   a model on this machine",
        *["--judge embedded        a rough screen that needs no key"] * has_variant,
    ]
    start = f"{spec.name} needs a judge. Add one of these, or name it in JUDGEBENCH_JUDGE:"
    raise InputError("\n".join([start, *ways]))


def _variant_for(judge: Endpoint) -> list[str]:
    if judge.backend.scores:
        return ["reward_model"]
    return [] if judge.backend.writes else ["embedded"]


def _check_scores_can_mix(variants: Sequence[CompiledTask], judges: Sequence[Endpoint]) -> None:
    """A jury votes on a pair, but it averages scores."""
    scorer = next((judge for judge in judges if judge.backend.scores), None)
    if scorer and len(judges) > 1 and variants[0].protocol().answers_per_case != 2:
        raise InputError(
            f"the scores of {scorer.name} are on a scale of their own, so they cannot be averaged "
            "with another judge's. To run each judge alone, add --set panel=null"
        )


def _check_calibration_fits(spec: TaskSpec, judges: Sequence[Endpoint]) -> None:
    """Another tool's file names its judge with no backend."""
    names, models = [judge.name for judge in judges], {judge.model for judge in judges}
    if spec.calibration and set(spec.calibrated_for) not in (set(), set(names), models):
        raise InputError(
            f"{spec.name} is calibrated for {listed(spec.calibrated_for)}, so it would give wrong "
            f"scores with {listed(names)}. Tune that judge, or if it is the same model under "
            "another name, add --set 'calibrated_for=[]'"
        )


def _judge_setup(
    task: CompiledTask, judge: Endpoint, files: TaskFiles, ask_again: bool
) -> JudgeSetup:
    protocol, stages, writes = task.protocol(), task.stages(files.content), judge.backend.writes
    has_variant = task.spec.embedded is not None and stages[""].parser.labels
    if protocol.asks and not (writes or judge.backend.scores or has_variant):
        raise InputError(
            f"{judge.name} cannot write, and the task {task.spec.name} has no `embedded` "
            "variant for it. Name a judge that writes, such as --judge openai/MODEL."
        )
    for step, stage in stages.items():
        stages[step] = replace(stage, params=judge.merged_params(stage.params) if writes else {})
    return JudgeSetup(judge.name, protocol, stages, ask_again, task.spec.follow_up)


def _check_cap_can_hold(run: RunSetup) -> None:
    """`--max-cost` needs the most that each call could cost."""
    for endpoint in run.endpoints:
        if endpoint.price is None:
            raise InputError(
                f"--max-cost needs a price, and that of {endpoint.name} is unknown. Give it in $ "
                f"per million tokens: {endpoint.flag} input_price=2.5,output_price=10"
            )
    for task in run.tasks:
        spec = task.compiled.spec
        asking = zip(task.judges, task.setups, strict=True) if task.asks else ()
        calls = [(judge, stage.params) for judge, own in asking for stage in own.stages.values()]
        calls += [(one, one.merged_params(spec.generation.params())) for one in run.chat_models]
        for endpoint, params in calls:
            limited = params.get("max_tokens") or params.get("max_completion_tokens")
            if not limited and endpoint.price and endpoint.price.output:
                raise InputError(
                    f"--max-cost needs a limit on each reply, and {spec.name} sets none. "
                    f"Add {endpoint.flag} max_tokens=1024"
                )

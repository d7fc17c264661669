"""Everything that happens before the first call. Whatever goes wrong here costs nothing."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judgebench.cases import same_model
from judgebench.data.assets import AssetStore
from judgebench.data.folders import asset_folders
from judgebench.data.images import attach_images
from judgebench.data.items import ItemLoader
from judgebench.data.sources import Sources
from judgebench.engine.endpoint import Endpoint
from judgebench.errors import InputError, suggest
from judgebench.judge import Seat
from judgebench.registry import Registry
from judgebench.runs import endpoints, generation
from judgebench.runs.gates import Gate
from judgebench.runs.method import Method, whole_protocol
from judgebench.runs.options import Options, many, named_files
from judgebench.runs.prepared import PreparedTask
from judgebench.runs.stopping import Race
from judgebench.task.catalog import Catalog
from judgebench.task.checking import resolved
from judgebench.task.spec import TaskSpec
from judgebench.task.yaml_file import Document
from judgebench.terminal import Reporter


@dataclass
class Plan:
    options: Options
    registry: Registry
    reporter: Reporter
    judges: Sequence[Endpoint]
    model: Endpoint | None
    tasks: list[PreparedTask] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    races: list[Race] = field(default_factory=list)

    @property
    def endpoints(self) -> list[Endpoint]:
        return [*self.judges, *([self.model] if self.model else [])]


def make_plan(options: Options, reporter: Reporter, placeholders: bool = False) -> Plan:
    """With `placeholders`, two made-up models answer, which is enough to see the prompts."""
    registry = Registry(reporter.warn, options.plugins)
    folders = asset_folders(many(options.assets))
    task_folders = [*registry.task_paths(), *map(Path, many(options.include_path))]
    documents = Catalog(task_folders, folders).select(options.tasks)
    judges = endpoints.judge_endpoints(options, registry)
    plan = Plan(options, registry, reporter, judges, endpoints.model_endpoint(options, registry))
    store = AssetStore(folders, reporter)
    for document in sorted(documents, key=lambda document: document.data["name"]):
        plan.tasks.append(_prepare(plan, document, store, placeholders))
    for judge in judges if plan.model and not options.dry_run else ():
        judge.backend.check()  # before the answers are paid for
    plan.gates = [Gate.parse(text) for text in many(options.gate)]
    aggregators = [a for task in plan.tasks for a in task.method.aggregators(options.repeats > 1)]
    for gate in plan.gates if not options.stop_when_decided else ():
        gate.check_names(aggregators, (model for task in plan.tasks for model in task.answers))
    if options.stop_when_decided:
        plan.races = [Race(task, options.seed) for task in plan.tasks]
    if options.max_cost is not None:
        _check_cap_can_hold(plan)
    for endpoint in plan.endpoints:
        if endpoint.backend.caveat:
            reporter.warn(endpoint.backend.caveat)
    return plan


def _prepare(plan: Plan, document: Document, store: AssetStore, placeholders: bool) -> PreparedTask:
    options = plan.options
    overrides = _overrides(options, document)

    def method(*variants: str) -> Method:
        return Method.of(resolved(document, variants, overrides), plan.registry, options.seed)

    is_sample = not placeholders and _runs_sample(method().spec, options)
    data_variant = ["sample"] if is_sample else []
    variants = [*data_variant, *(["upstream"] if options.upstream_rules else [])]
    methods = [method(*variants, *([] if j.backend.writes else ["embedded"])) for j in plan.judges]
    spec = methods[0].spec
    methods[0].aggregators()  # a mistake in `metrics` must not wait until the calls are paid for
    sources = Sources(spec.assets, store, plan.reporter)
    seats = [
        variant.seat(judge, sources.content, ask_again=not options.upstream_rules)
        for variant, judge in zip(methods, plan.judges, strict=True)
    ]
    files = options.answer_files or ({} if plan.model else named_files(spec.answers.files))
    answers = _placeholder_models(spec) if placeholders else _with_generated(files, plan, spec)
    _check_baseline(spec, answers)
    loader = ItemLoader(spec, sources, plan.registry.formats(), plan.reporter)
    items = loader.load(files, options.limit, options.ids, options.allow_missing)
    if plan.model:
        attach_images(items, spec.questions.images if spec.questions else None, sources)
    # Answers that do not exist yet get a stand-in, so that the prompts can be tried.
    for model in answers.keys() - files.keys():
        for item in items:
            item.answers[model] = (f"<the answer of {model}>",) * len(item.questions)
    protocol = whole_protocol(seats, options.repeats, plan.registry)
    writes = plan.judges[0].backend.writes
    upstream = method(*data_variant, "upstream") if writes else methods[0]
    task = PreparedTask(
        methods[0], seats, protocol, sources, items, answers, is_sample, upstream, methods
    )
    deque(task.first_requests(), maxlen=0)
    if plan.model:
        for item in items:
            del item.answers[generation.model_name(plan.model)]
    _warn_of_pitfalls(plan, task, methods)
    return task


def _overrides(options: Options, document: Document) -> dict[str, Any]:
    overrides = dict(options.overrides)
    if options.data:
        overrides["votes" if document.data.get("votes") else "questions.source"] = str(options.data)
    own = document.data.get("baseline")
    if options.baseline and not (isinstance(own, dict) and own.get("name") == options.baseline):
        overrides["baseline"] = options.baseline
    return overrides


def _runs_sample(spec: TaskSpec, options: Options) -> bool:
    if spec.votes:
        if options.answers or options.model:
            raise InputError(
                f"{spec.name} judges the answers in its votes. Name others with --data."
            )
        return bool(spec.sample) and "votes" not in options.overrides and not options.data
    if options.answers or options.model or spec.answers.files:
        return False
    if spec.sample and not options.data:
        return True
    raise InputError(
        f"{spec.name} has no answers to grade. Name them with --answers FILE, "
        "or have them written with --model BACKEND/NAME."
    )


def _with_generated(files: dict[str, str], plan: Plan, spec: TaskSpec) -> dict[str, str]:
    if not plan.model:
        return files
    if not spec.questions and not files:
        raise InputError(f"{spec.name} has no questions of its own for --model. Add --data FILE.")
    name = generation.model_name(plan.model)
    if name in files:
        raise InputError(f"--model and {files[name]} are both named {name!r}. Use NAME=FILE.")
    return {**files, name: plan.model.name}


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


def _check_cap_can_hold(plan: Plan) -> None:
    for endpoint in plan.endpoints:
        if endpoint.price is None:
            raise InputError(
                f"--max-cost needs a price, and that of {endpoint.name} is unknown. Give it in $ "
                f"per million tokens: {endpoint.flag} input_price=2.5,output_price=10"
            )
    for task in plan.tasks:
        pairs = [(judge, seat.params) for judge, seat in zip(plan.judges, task.seats, strict=True)]
        if plan.model:
            pairs.append((plan.model, plan.model.merged_params(task.spec.generation.params())))
        for endpoint, params in pairs:
            limited = params.get("max_tokens") or params.get("max_completion_tokens")
            if not limited and endpoint.price and endpoint.price.output:
                raise InputError(
                    f"--max-cost needs a limit on each reply, and {task.spec.name} sets none. "
                    f"Add {endpoint.flag} max_tokens=1024"
                )


def _warn_of_pitfalls(plan: Plan, task: PreparedTask, methods: Sequence[Method]) -> None:
    warn, name = plan.reporter.warn, task.spec.name
    if task.is_sample:
        warn(f"{name} is running on its bundled sample. These figures are not benchmark results.")
    for method in methods:
        if method.spec.note:
            warn(method.spec.note.strip())
    graded = {model for item in task.items for model in item.answers} | set(task.answers)
    for judge, seat in zip(plan.judges, task.seats, strict=True):
        if own := sorted(model for model in graded if same_model(judge.model, model)):
            warn(
                f"The judge {judge.name} is grading its own answers ({own[0]}), "
                "and may favour them."
            )
        if plan.options.repeats > 1 and not _varies(judge, seat):
            advice = " Add --judge-args temperature=0.7." if judge.backend.writes else ""
            warn(f"{judge.name} does not sample here, so --repeats will show little.{advice}")
        published = task.spec.published_judge
        if published and judge.backend.writes and judge.model != published and not task.is_sample:
            warn(
                f"The published figures of {name} were judged by {published}. Compare these only "
                f"with other runs judged by {judge.name}."
            )


def _varies(judge: Endpoint, seat: Seat) -> bool:
    return judge.backend.writes and seat.params.get("temperature") != 0

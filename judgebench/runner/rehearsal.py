"""Play a task against made-up replies, to try its prompts, metrics and gates before any call."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain, islice, zip_longest

from judgebench.analysis.pass_rate import ALL_PASS_RATE, PASS_RATE, PassRate
from judgebench.errors import InputError, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.hooks.protocol import JudgeSetup, judged, played
from judgebench.records.cases import Case, Judgment
from judgebench.records.cells import from_cell
from judgebench.records.figures import Figure
from judgebench.records.messages import IMAGINED, Message, Reply, Request
from judgebench.records.results import sampled_name
from judgebench.records.rubrics import Criterion
from judgebench.records.samples import by_model
from judgebench.runner.loaded_task import LoadedTask
from judgebench.scoring.gates import Gate
from judgebench.task.checking import blamed_on
from judgebench.task.compiled import CompiledTask
from judgebench.task.spec import Prompt
from judgebench.terminal import Reporter

_QUESTIONS = 2


@dataclass(frozen=True)
class Rehearsed:
    task: LoadedTask
    judgments: list[Judgment]
    """Of the first few questions."""
    metrics: set[str]
    subjects: set[str]
    """What its figures can be about: its models, or as a rule its judges."""
    is_exact: bool
    """Whether the real run can have no other metrics."""
    figures: Sequence[Figure] = ()

    def measures(self) -> list[Measure]:
        with suppress(InputError), _only_input_errors():
            return self.task.metrics().measures(self.judgments)
        return []


def rehearse(task: LoadedTask) -> Rehearsed:
    if task.spec.is_checks:  # `Checking` tries them
        task.inputs, passed = (
            dict(task.setup.files.checksums),
            dict.fromkeys(task.spec.criteria, 100),
        )
        cases = task.cases(task.items[:_QUESTIONS])
        made_up = [replace(task.judgment(c, "ok"), scores={c.models[0]: passed}) for c in cases]
        return Rehearsed(task, made_up, set(passed), task.models, is_exact=True)
    # Later rounds get made-up replies. If the first case has one round, try only each first round.
    items = task.setup.files.reporter.counted("Checking", task.items, "questions")
    for number, case in enumerate(task.cases(map(task.with_stand_ins, items))):
        task.check_size(case)
        if number and not (task.has_rounds or task.spec.steps):
            next(task.steps(case), None)
        else:
            _played(task, case)
    task.inputs = dict(task.setup.files.checksums)  # before the metrics open files of their own
    whole = (
        item
        for item in map(task.with_stand_ins, task.items)
        if all(task.is_answered(c) for c in task.cases([item]))
    )
    judgments = [_played(task, case) for case in task.cases(islice(whole, _QUESTIONS))]
    judgments = by_model(judgments, task.numbered_samples)
    metrics = {name for one in task.metrics().aggregators for name in one.metrics or ()}
    subjects = task.models
    try:
        figures = _tried(task, judgments)
    except InputError:  # perhaps there were too few cases, so try them all
        everything = [_played(task, case) for case in task.cases_to_try()]
        figures = _tried(task, by_model(everything, task.numbered_samples))
    metrics |= {figure.metric for figure in figures}
    subjects |= {figure.model for figure in figures}
    is_exact = all(one.metrics is not None for one in task.metrics().aggregators)
    return Rehearsed(task, judgments, metrics, subjects, is_exact, figures)


def first_request(task: LoadedTask) -> Request | None:
    return next(
        (request for case in task.cases_to_try() for request in next(task.steps(case), ())), None
    )


def sends_the_same(task: LoadedTask, prompt: Prompt) -> bool:
    """Whether the task would send the same messages about its cases with this other prompt."""
    ours = task.setup.compiled
    other = replace(ours, spec=ours.spec.model_copy(update={"prompt": prompt}))

    def sent(compiled: CompiledTask) -> Iterator[tuple[Message, ...]]:
        setup = JudgeSetup("", compiled.protocol(), compiled.stages(task.setup.files.content))
        for case in filter(task.is_answered, task.cases_to_try()):
            steps = judged(task.judgment(case, "ok"), case, setup.protocol, [setup])
            yield from (request.messages for request in chain(*played(steps)))

    try:
        return all(a == b for a, b in zip_longest(sent(ours), sent(other)))
    except InputError:
        return False


def check_names_differ(rehearsed: Sequence[Rehearsed]) -> None:
    """A gate names a metric, so a check must not share its name with another figure."""
    *others, last = rehearsed
    taken = {*PassRate.metrics, *(name for one in others for name in one.metrics)}
    for name in sorted(last.metrics & taken) if last.task.spec.is_checks else ():
        raise InputError(f"the check {name} has the name of another figure. Rename the check.")


def check_gates(
    gates: Sequence[Gate],
    rehearsed: Sequence[Rehearsed],
    has_pass_rate: bool,
    reporter: Reporter,
    averages: Collection[str] = (),
) -> None:
    """Refuse a gate that no figure can match, as far as that is known before the run."""
    metrics = {*averages, *(name for one in rehearsed for name in one.metrics)}
    if has_pass_rate:
        metrics |= {PASS_RATE, *[ALL_PASS_RATE] * any(one.task.samples for one in rehearsed)}
    is_exact = all(one.is_exact for one in rehearsed)
    was_tried = all(any(judgment.ok for judgment in one.judgments) for one in rehearsed)
    for gate in gates:
        checks = (
            (gate.metric, metrics, set(map(sampled_name, metrics))),
            (gate.model, {name for one in rehearsed for name in one.subjects}, {None}),
        )
        for name, known, also in checks:
            if name is None or name in known or name in also or not (is_exact or was_tried):
                continue
            problem = f"--gate {gate.text}: this run has no {name!r}. {suggest(name, known)}"
            if name in PassRate.metrics:
                needs = "a check, a pass-or-fail criterion, or a task with a passing class"
                raise InputError(
                    f"--gate {gate.text} needs {'--samples' if has_pass_rate else needs}."
                )
            if is_exact or get_close_matches(name, known, cutoff=0.85):
                raise InputError(problem)
            reporter.warn(f"{problem} The gate fails unless the real replies give it.")
        if gate.group != "all" and gate.group not in (groups := set(_groups(rehearsed))):
            hint = suggest(gate.group, groups)
            reporter.warn(f"--gate {gate.text} will fail: no case is in that group. {hint}")


def _groups(rehearsed: Sequence[Rehearsed]) -> Iterator[str]:
    for task in (one.task for one in rehearsed):
        for case in task.cases():
            yield from (f"{name}={value}" for name, value in task.groups(case).items())
            for name, value in case.item.fields.items():  # a metric may group by a list of tags
                if isinstance(tags := from_cell(value), list):
                    yield from (f"{name}={tag}" for tag in tags if isinstance(tag, str))
            with suppress(InputError):  # most rows list no criteria
                criteria = Criterion.listed_in(case.item)
                yield from (f"tag={tag}" for criterion in criteria for tag in criterion.tags)


def _played(task: LoadedTask, case: Case) -> Judgment:
    steps = task.steps(case)
    try:
        requests = next(steps)
        while True:
            requests = steps.send([Reply("…", IMAGINED) for _ in requests])
            task.has_rounds = True
    except StopIteration as finished:
        judgment: Judgment = finished.value
        return judgment


def _tried(task: LoadedTask, judgments: Sequence[Judgment]) -> list[Figure]:
    """A parser with no placeholder gives nothing to try."""
    if not any(judgment.ok for judgment in judgments):
        return []
    figures: list[Figure] = []
    for index, aggregator in enumerate(task.metrics().aggregators):
        # Made-up scores never vary, which an aggregator need not expect.
        with blamed_on(task.setup.compiled.document, "metrics", index), _only_input_errors():
            figures += aggregator.figures(judgments)
    return figures


@contextmanager
def _only_input_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception:
        return

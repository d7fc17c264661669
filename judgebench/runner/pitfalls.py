"""What a user should hear before the first call."""

from collections.abc import Iterator, Sequence

from judgebench.errors import listed, suggest
from judgebench.records.cases import same_model
from judgebench.records.rows import NAMES, normal_id
from judgebench.runner.compiling import RunSetup
from judgebench.runner.loaded_task import LoadedTask
from judgebench.task.usage import usage_of


class _Seen:
    """What the items hold, found in one pass."""

    def __init__(self, task: LoadedTask) -> None:
        self.groups: dict[str, set[str]] = {name: set() for name in task.spec.group_by}
        self.has_context = self.has_tool_use = False
        for item in task.items:
            transcripts = item.transcripts.values()
            self.has_context |= bool(item.fields.get("context"))
            self.has_tool_use = self.has_tool_use or any(own.tool_use for own in transcripts)
            for fields in (item.fields, *(own.fields for own in transcripts)):
                for name, values in self.groups.items():
                    if (value := fields.get(name)) is not None:
                        values.add(normal_id(value))


def tell_of(task: LoadedTask, run: RunSetup) -> None:
    """On sample data, the one thing to know is said beside the figures, and all else is kept."""
    if task.setup.is_sample:
        run.reporter.keep(sample_notice([task.spec.name]))
    for warning in _warnings(task, run):
        run.reporter.warn(warning)
    for caveat in _caveats(task):
        (run.reporter.keep if task.setup.is_sample else run.reporter.warn)(caveat)


def sample_notice(tasks: Sequence[str]) -> str:
    return f"{listed(tasks)} ran on bundled sample data. These figures are not benchmark results."


def _caveats(task: LoadedTask) -> Iterator[str]:
    names = (task.spec.name, *task.setup.compiled.document.includes)
    for backend in (judge.backend for judge in task.setup.judges if task.setup.asks):
        measured = [backend.task_caveats[name] for name in names if name in backend.task_caveats]
        if caveat := " ".join(filter(None, [backend.caveat, *measured[:1]])):
            yield caveat


def _warnings(task: LoadedTask, run: RunSetup) -> Iterator[str]:
    options, name = run.options, task.spec.name
    yield from (one.spec.note.strip() for one in task.setup.variants if one.spec.note)
    seen = _Seen(task)
    if not (task.spec.is_checks and run.tasks[1:]):
        yield from _group_warnings(task, seen)
    if not task.setup.asks:
        return
    yield from _unseen(task, seen, run)
    graded = task.models
    for judge, setup in zip(task.setup.judges, task.setup.setups, strict=True):
        writes = judge.backend.writes
        if own := sorted(model for model in graded if same_model(judge.model, model)):
            yield (
                f"The judge {judge.name} is grading its own answers ({own[0]}), "
                "and may favour them."
            )
        if options.repeats > 1 and (not writes or setup.stage().params.get("temperature") == 0):
            advice = " Add --judge-args temperature=0.7." if writes else ""
            yield f"{judge.name} hardly varies here, so --repeats will show little.{advice}"
    published, judges = task.spec.published_judge, task.setup.judges
    is_other = any(one.backend.writes and one.model != published for one in judges)
    if published and is_other and not task.setup.is_sample:
        may_add = task.spec.published and not options.with_published
        advice = " --with-published adds some to compare with." if may_add else ""
        yield (
            f"The published figures of {name} were judged by {published}. Compare these only "
            f"with other runs judged by {listed(one.name for one in judges)}.{advice}"
        )


def _unseen(task: LoadedTask, seen: _Seen, run: RunSetup) -> Iterator[str]:
    named = usage_of(task.spec).parts
    if named.isdisjoint(("tool_use", "conversation")) and seen.has_tool_use:
        yield (
            f"The prompt of {task.spec.name} does not show the tool calls that come before an "
            "answer. A prompt can show them as answer_transcript.tool_use."
        )
    is_blind = run.chat_models or any(
        not (app.sees_context or app.may_return(*NAMES["context"])) for app in run.apps
    )
    if is_blind and seen.has_context and "passages" in named:
        yield (
            "The judge is shown each question's context, but --model is not. If the model should "
            "answer from it, put it in the question too."
        )


def _group_warnings(task: LoadedTask, seen: _Seen) -> Iterator[str]:
    for field in task.spec.group_by:
        values = sorted(seen.groups[field])
        if not values and field not in ("category", "turn"):
            hint = suggest(field, task.setup.files.columns_seen)
            where = task.setup.compiled.document.where("group_by")
            yield f"{where}: group_by names {field!r}, which no question has. {hint}"
        first: dict[str, str] = {}
        if twin := next((v for v in values if first.setdefault(v.casefold(), v) != v), None):
            yield f"The {field} {first[twin.casefold()]!r} and {twin!r} count as two groups."

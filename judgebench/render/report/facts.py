"""What each card says about its own runs: the counts, the cost, warnings and failures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgebench.errors import counted
from judgebench.records.figures import Cell, Table
from judgebench.records.results import Summary
from judgebench.render.report.task_runs import TaskRuns
from judgebench.saved.judgment_files import Source
from judgebench.scoring.completeness import counts_of, gap_warnings, shortfall
from judgebench.scoring.gates import gate_sentence
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.terminal import dollars

_MOST_REASONS = 8


@dataclass
class Facts:
    title: str
    values: dict[str, str]
    notices: list[tuple[str, str]]
    """Each has a tone: `bad`, `warn` or `soft`."""
    failures: Table | None = None


class RunFacts:
    """Gives each warning to the task or run that it is about. `general` has the others.

    The cost and the gates are those of a whole run, so a run of several tasks has facts of its own.
    """

    def __init__(self, opened: OpenedSources, warnings: Sequence[str]) -> None:
        self._opened, self._warnings = opened, warnings
        self._placed: set[str] = set()
        self._gaps = {id(task): list(gap_warnings(task)) for task in opened.tasks}

    def of_task(self, task: JudgedTask, runs: TaskRuns) -> Facts:
        source, gaps = task.source, self._gaps[id(task)]
        is_whole_run = len(self._tasks(source)) == 1
        failures = _failures(task, runs)
        own = [text for text in self._of_run(source) if is_whole_run or _is_about(text, task.name)]
        notices = list(self._outcome(source)) if is_whole_run else []
        if reason := shortfall(task, self._opened.max_failures):
            self._placed.update(text for text in self._warnings if text.endswith(reason))
            notices += [] if saved_results(source, self._opened) else [_incomplete(reason)]
        self._placed.update(own, gaps)
        # Skip the first warning if there are failures, since their table says more.
        notices += [("warn", text) for text in (*own, *gaps[bool(failures) :])]
        judges = list(task.facts.get("by_judge") or source.judges)
        values = _counts([task]) | (_cost(source) if is_whole_run else {}) | _judges(judges)
        return Facts(str(source.path) * (len(self._opened.opened) > 1), values, notices, failures)

    def of_runs(self) -> Iterator[Facts]:
        for source in self._opened.opened:
            if len(tasks := self._tasks(source)) > 1:
                names = [task.name for task in tasks if task.judgments]
                own = [t for t in self._of_run(source) if not any(_is_about(t, n) for n in names)]
                self._placed.update(own)
                notices = [*self._outcome(source), *(("warn", text) for text in own)]
                title = f"{source.path}, over its {len(tasks)} tasks"
                yield Facts(title, _counts(tasks) | _cost(source), notices)

    @property
    def general(self) -> list[tuple[str, str]]:
        return [("warn", text) for text in self._warnings if text not in self._placed]

    def _tasks(self, source: Source) -> list[JudgedTask]:
        return [t for t in (*self._opened.tasks, *self._opened.unreached) if t.source is source]

    def _of_run(self, source: Source) -> list[str]:
        saved = saved_results(source, self._opened)
        named = [text for text in self._warnings if _is_about(text, str(source.path))]
        gaps = {text for task in self._tasks(source) for text in self._gaps.get(id(task), ())}
        texts = dict.fromkeys([*(saved or source.recorded).warnings, *named])
        return [text for text in texts if text not in gaps]

    def _outcome(self, source: Source) -> Iterator[tuple[str, str]]:
        if saved := saved_results(source, self._opened):
            yield from outcome_of(saved)


def outcome_of(results: Summary) -> Iterator[tuple[str, str]]:
    if results.reason:
        yield _incomplete(results.reason)
    yield from (
        ("soft" if gate["passed"] else "bad", gate_sentence(gate)) for gate in results.gates
    )


def saved_results(source: Source, opened: OpenedSources) -> Summary | None:
    """A run's own results, if they still describe its judgments."""
    is_changed = opened.overrides or opened.upstream_rules or opened.baseline or opened.reparse
    if is_changed or not (source.saved and source.saved.metrics):
        return None
    is_whole = not any(task.absent for task in opened.tasks if task.source is source)
    return source.saved if is_whole else None


def _incomplete(reason: str) -> tuple[str, str]:
    return "bad", f"Incomplete: {reason}"


def _is_about(warning: str, name: str) -> bool:
    return warning.startswith((f"{name}:", f"{name} "))


def _counts(tasks: Sequence[JudgedTask]) -> dict[str, str]:
    counts = counts_of(tasks)
    lacking = {name.title(): f"{counts[name]:,}" for name in ("failed", "missing") if counts[name]}
    return {"Scored": f"{counts['judged']:,} / {sum(counts.values()):,}", **lacking}


def _cost(source: Source) -> dict[str, str]:
    usage = source.saved.usage if source.saved else {}
    parts = [usage.get("cost_usd"), usage.get("cached_cost_usd")]
    return {"Cost": "unknown" if None in parts else dollars(sum(filter(None, parts)))}


def _judges(names: Sequence[str]) -> dict[str, str]:
    return {"Judges" if len(names) > 1 else "Judge": ", ".join(names) or "none named"}


def _failures(task: JudgedTask, runs: TaskRuns) -> Table | None:
    reasons = Counter(j.error or "" for j in task.judgments if j.status == "failed")
    if not reasons:
        return None
    run = {"run": str(task.source.path)} if len(runs.tasks) > 1 else {}
    shown = reasons.most_common(_MOST_REASONS)
    rows: list[list[object]] = [
        [reason or "no reason was stored", Cell(f"{n:,}", runs.address(reason=reason, **run))]
        for reason, n in shown
    ]
    if others := len(reasons) - len(shown):
        rest = reasons.total() - sum(number for _, number in shown)
        rows.append([counted(others, "other reason"), f"{rest:,}"])
    title = f"Why {counted(reasons.total(), 'case')} failed. The figures leave them out."
    return Table("", [title, "cases"], rows)

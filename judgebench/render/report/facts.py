"""What each card says about its own runs: the counts, the cost, warnings and failures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from judgebench.errors import counted
from judgebench.records.cases import Judgment
from judgebench.records.figures import Cell, Table
from judgebench.records.results import OVERALL, Summary
from judgebench.render.report.gate_links import gate_links
from judgebench.render.report.task_runs import TaskRuns
from judgebench.saved.judgment_files import Source
from judgebench.scoring.completeness import counts_of, gap_warnings, shortfall
from judgebench.scoring.gates import gate_sentence
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import Overall
from judgebench.terminal import dollars

_MOST_REASONS = 8


class Notice(NamedTuple):
    tone: str
    """`bad`, `warn` or `soft`."""
    text: str
    links: Sequence[Cell] = ()
    worst: Sequence[str] = ()
    """For a failed gate, the lines about its worst cases."""


@dataclass
class Facts:
    title: str
    values: dict[str, str]
    notices: list[Notice]
    failures: Table | None = None


class RunFacts:
    """Gives each warning to the task or run that it is about. `general` has the others.

    The cost and the gates are those of a whole run. They are on the card of its `pass_rate`, or of
    its only task. Any other run has facts of its own.
    """

    def __init__(
        self, opened: OpenedSources, warnings: Sequence[str], cards: Sequence[TaskRuns]
    ) -> None:
        self._opened, self._warnings, self._cards = opened, warnings, cards
        self._placed: set[str] = set()
        self._gaps = {id(task): list(gap_warnings(task)) for task in opened.tasks}
        self._summed = {id(t.source) for runs in cards if runs.name == OVERALL for t in runs.tasks}
        self.failed_gates: list[Notice] = []
        """Of the last run, if it has a card for `pass_rate`. They follow the first conclusion."""

    def of_task(self, task: JudgedTask, runs: TaskRuns) -> Facts:
        if isinstance(task, Overall):
            return self._of_answers(task, runs)
        source, is_summed = task.source, id(task.source) in self._summed
        is_whole_run = len(self._tasks(source)) == 1 and not is_summed
        own = [text for text in self._of_run(source) if is_whole_run or _is_about(text, task.name)]
        notices = list(self._outcome(source)) if is_whole_run else []
        notices += self._about_gaps(task, own)
        # Beside `pass_rate`, an answer that failed is one that did not pass.
        values = _counts([task], "Not graded" if is_summed else "Failed") | (
            _cost(source) if is_whole_run else {}
        )
        if not task.compiled.spec.is_checks:
            values |= _judges(list(task.facts.get("by_judge") or source.judges))
        failed = (j for j in task.judgments if not (is_summed and j.fails_answer))
        failures = _failures(failed, "case", "failed. The figures leave them out", task, runs)
        return Facts(self._title(source), values, notices, failures)

    def of_runs(self) -> Iterator[Facts]:
        for source in self._opened.opened:
            if len(tasks := self._tasks(source)) > 1 and id(source) not in self._summed:
                title = f"{source.path}, over its {len(tasks)} tasks"
                notices = [*self._outcome(source), *self._about_no_card(source)]
                yield Facts(title, _counts(tasks) | _cost(source), notices)

    @property
    def general(self) -> list[Notice]:
        return [Notice("warn", text) for text in self._warnings if text not in self._placed]

    def outcome_of(self, results: Summary, source: Source | None = None) -> Iterator[Notice]:
        if results.reason:
            yield _incomplete(results.reason)
        for gate in results.gates:
            worst = gate.get("worst", ())
            links = gate_links(gate, results, source, self._cards) if worst else ()
            yield Notice("soft" if gate["passed"] else "bad", gate_sentence(gate), links, worst)

    def _of_answers(self, overall: Overall, runs: TaskRuns) -> Facts:
        source, title, notices = overall.source, self._title(overall.source), []
        for notice in self._outcome(source):
            if notice.tone == "bad" and source is self._opened.opened[-1]:
                self.failed_gates.append(
                    notice._replace(text=f"{title}: " * bool(title) + notice.text)
                )
            else:
                notices.append(notice)
        for part in (part for part in overall.parts if not self._has_card(part)):
            notices += self._about_gaps(part, [])
        notices += self._about_no_card(source)
        scores = Counter(j.scores.get(j.models[0]) for j in overall.comparable)
        values = {"Passed": f"{scores[100]:,} / {scores.total():,}", "Failed": f"{scores[0]:,}"}
        values |= {"Not decided": f"{scores[None]:,}"} if scores[None] else {}
        if source.saved and (source.saved.counts.get("calls") or source.saved.counts.get("cached")):
            values |= _cost(source)
        errors = (next((c for c in row if c and c.fails_answer), None) for row in overall.rows)
        effect = "could not be graded. Each counts as failing"
        return Facts(
            title, values, notices, _failures(filter(None, errors), "answer", effect, overall, runs)
        )

    def _about_gaps(self, task: JudgedTask, own: Sequence[str]) -> Iterator[Notice]:
        """With `own`, which are other warnings."""
        gaps = self._gaps[id(task)]
        if reason := shortfall(task, self._opened.max_failures):
            self._placed.update(text for text in self._warnings if text.endswith(reason))
            yield from [] if saved_results(task.source, self._opened) else [_incomplete(reason)]
        self._placed.update(own, gaps)
        # The first warnings are one for each kind of failure, and a table of those says more.
        kinds = {j.fails_answer for j in task.judgments if j.status == "failed"}
        yield from (Notice("warn", text) for text in (*own, *gaps[len(kinds) :]))

    def _about_no_card(self, source: Source) -> list[Notice]:
        names = [task.name for task in self._tasks(source) if self._has_card(task)]
        own = [t for t in self._of_run(source) if not any(_is_about(t, name) for name in names)]
        self._placed.update(own)
        return [Notice("warn", text) for text in own]

    def _has_card(self, task: JudgedTask) -> bool:
        return any(task is one for runs in self._cards for one in runs.tasks)

    def _title(self, source: Source) -> str:
        return str(source.path) * (len(self._opened.opened) > 1)

    def _tasks(self, source: Source) -> list[JudgedTask]:
        return [t for t in (*self._opened.tasks, *self._opened.unreached) if t.source is source]

    def _of_run(self, source: Source) -> list[str]:
        saved = saved_results(source, self._opened)
        named = [text for text in self._warnings if _is_about(text, str(source.path))]
        gaps = {text for task in self._tasks(source) for text in self._gaps.get(id(task), ())}
        texts = dict.fromkeys([*(saved or source.recorded).warnings, *named])
        return [text for text in texts if text not in gaps]

    def _outcome(self, source: Source) -> Iterator[Notice]:
        if saved := saved_results(source, self._opened):
            yield from self.outcome_of(saved, source)


def saved_results(source: Source, opened: OpenedSources) -> Summary | None:
    """A run's own results, if they still describe its judgments."""
    is_changed = opened.overrides or opened.upstream_rules or opened.baseline or opened.reparse
    if is_changed or not (source.saved and source.saved.metrics):
        return None
    tasks = (task for task in (*opened.tasks, *opened.unreached) if task.source is source)
    is_whole = not any(task.absent for task in tasks)
    return source.saved if is_whole else None


def _incomplete(reason: str) -> Notice:
    return Notice("bad", f"Incomplete: {reason}")


def _is_about(warning: str, name: str) -> bool:
    return warning.startswith((f"{name}:", f"{name} "))


def _counts(tasks: Sequence[JudgedTask], failed: str = "Failed") -> dict[str, str]:
    counts = counts_of(tasks)
    titles = {"failed": failed, "missing": "Missing"}
    lacking = {title: f"{counts[name]:,}" for name, title in titles.items() if counts[name]}
    return {"Scored": f"{counts['judged']:,} / {sum(counts.values()):,}", **lacking}


def _cost(source: Source) -> dict[str, str]:
    usage = source.saved.usage if source.saved else {}
    parts = [usage.get("cost_usd"), usage.get("cached_cost_usd")]
    return {"Cost": "unknown" if None in parts else dollars(sum(filter(None, parts)))}


def _judges(names: Sequence[str]) -> dict[str, str]:
    return {"Judges" if len(names) > 1 else "Judge": ", ".join(names) or "none named"}


def _failures(
    cases: Iterable[Judgment], noun: str, effect: str, task: JudgedTask, runs: TaskRuns
) -> Table | None:
    reasons = Counter(j.error or "" for j in cases if j.status == "failed")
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
    return Table("", [f"Why {counted(reasons.total(), noun)} {effect}.", f"{noun}s"], rows)

"""The report of many runs of one model: each figure over time, with the real changes marked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from judgebench.errors import InputError, counted
from judgebench.records.figures import Cell, Table
from judgebench.records.results import OVERALL
from judgebench.render.history import (
    MARKS,
    Figures,
    figures_of,
    marked,
    marked_changes,
    quoted,
    than,
)
from judgebench.render.report.answer_list import answer_lists
from judgebench.render.report.checkpoints import has_step
from judgebench.render.report.panel import Panel
from judgebench.render.report.sections import Section
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, with_texts
from judgebench.saved.judgment_files import run_in
from judgebench.saved.run_listing import is_run, place_of, runs_in
from judgebench.scoring.history import History, Run, verdict_of
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.side_by_side import Entrant, by_name, names_apart, short_name

_FEWEST_RUNS = 3
_MOST_SIDE_BY_SIDE = 4  # so few runs may be rival prompts, which are set against each other too
_MOST_REMARKS = 6


class OverTime:
    def __init__(self, opened: OpenedSources) -> None:
        """It puts the sources of `opened` in the order of time."""
        opened.opened.sort(key=lambda source: place_of(source.path, source.provenance))
        places = {id(source): place for place, source in enumerate(opened.opened)}
        opened.tasks.sort(key=lambda task: places[id(task.source)])
        history = History()
        for source in opened.opened:
            history.add([t for t in (*opened.tasks, *opened.unreached) if t.source is source])
        self._runs, self._figures = history.runs, figures_of(history.runs)
        self._labels = _labels(self._runs)
        self.latest = opened if len(places) <= _MOST_SIDE_BY_SIDE else _latest(opened)
        """What the rest of the page is about."""
        self.lists = answer_lists(opened)
        self.by_task = [
            self._named(*pair) for pair in by_name([*self.lists, *opened.tasks]).items()
        ]
        """All the runs, for the list of cases."""

    @classmethod
    def of(cls, opened: OpenedSources) -> "OverTime | None":
        """None unless one model was run again and again. Checkpoints have a line of their own."""
        if not all(source.provenance for source in opened.opened):
            return None
        commits = {git["commit"] for s in opened.opened if (git := s.provenance.get("git"))}
        if len(commits) < 2 and all(has_step(str(source.path)) for source in opened.opened):
            return None
        times = Counter((task.name, model) for task in opened.tasks for model in _models(task))
        return cls(opened) if max(times.values(), default=0) >= _FEWEST_RUNS else None

    def section(self) -> Section:
        changed = [run for run in self._runs if any(map(verdict_of, run.figures))]
        made = Section(f"{len(self._runs):,} runs, oldest first", self._conclusion(changed), [])
        marks = [remark for run in self._runs for remark in self._remarks(run)]
        notes = [
            Cell(f"{self._labels[str(run.path)]}: {text}")
            for run in self._runs
            for text in [f"Not tested: {run.problem}"] * bool(run.problem) + run.notes
        ]
        made.remarks = [*marks[-_MOST_REMARKS:], *notes[-_MOST_REMARKS:]]
        if rest := len(marks) + len(notes) - len(made.remarks):
            made.remarks.append(Cell(f"`judgebench history` has {counted(rest, 'earlier note')}."))
        made.panels = [self._panel(key, self._figures) for key in self._figures]
        for panel in made.panels[:1]:
            panel.is_wide = True
        return made

    def _conclusion(self, changed: Sequence[Run]) -> str:
        if not changed:
            if not any("change" in row for run in self._runs for row in run.figures):
                return "No run could be tested against the one before."
            return "No run is really better or worse than the one before."
        steps = []
        for run in changed[-3:]:
            ways = dict.fromkeys(filter(None, map(verdict_of, run.figures)))
            steps.append(f"{' and '.join(ways)} at {self._labels[str(run.path)]}")
        latest = " The latest" * (len(changed) > len(steps))
        start = f"{counted(len(changed), 'run')} made a real change{'.' * bool(latest)}{latest}"
        return f"{start}: {', then '.join(steps)}."

    def _remarks(self, run: Run) -> Iterator[Cell]:
        for rows, text in marked_changes(run, self._figures):
            before = self._labels[rows[0]["change"]["from"]]
            said = (
                f"{self._labels[str(run.path)]}{quoted(run)} is {than(rows[0])} {before}: {text}."
            )
            mark = MARKS.get(rows[0]["change"]["verdict"], "")
            yield Cell(f"{mark} {said}".strip(), self._address(run, rows[0]))

    def _panel(self, key: tuple[str, str], figures: Figures) -> Panel:
        points = [
            {**row, "place": place}
            for place, run in enumerate(self._runs)
            for row in run.figures
            if (row["task"], row["metric"]) == key and row["value"] is not None
        ]
        series, lines = [], []
        for model, rows in by("model", with_texts(points)).items():
            runs = [self._runs[row["place"]] for row in rows]
            addresses = list(map(self._address, runs, rows))
            series.append(
                {end: [row[end] for row in rows] for end in ("place", "value", "low", "high")}
                | {"name": model, "addresses": addresses, "marks": list(map(verdict_of, rows))}
                | {"joined": ["change" in row for row in rows]}
            )
            for run, row, address in zip(runs, rows, addresses, strict=True):
                value = Cell(marked(row), address)
                lines.append(
                    [short_name(str(run.path)), run.commit or "-", model, value, row["interval"]]
                )
        chart = {"kind": "history", "series": series, "labels": [*self._labels.values()]}
        chart["subjects"] = [run.subject for run in self._runs]
        columns = ["run", "commit", "model", figures[key], "95% interval"]
        return Panel(f"{figures[key]} over time", chart=chart, numbers=Table("", columns, lines))

    def _address(self, run: Run, row: Row) -> str:
        """Of the cases that changed, if the figure is marked, and else of all its cases."""
        own = [runs for runs in self.by_task if runs.name == row["task"]]
        filters = {"task": row["task"]} if own and row["task"] != OVERALL else {}
        filters["run"] = str(run.path)
        if than(row):
            names: Mapping[Entrant, str] = (own or self.by_task)[-1].names
            filters["model"] = names.get(Entrant(str(run.path), row["model"]), row["model"])
            before = Entrant(row["change"]["from"], row["model"])
            filters |= {"against": names.get(before, row["model"]), "change": "changed"}
            filters["sort"] = "difference" if row["change"]["value"] < 0 else "-difference"
            if own and row["metric"] in own[0].tasks[-1].compiled.spec.criteria:
                filters["criterion"] = row["metric"]
        return "#" + urlencode(filters, errors="replace")

    def _named(self, name: str, tasks: list[JudgedTask]) -> TaskRuns:
        """A model's name stands alone where the rest of the page has it so."""
        shown = [task for task in tasks if any(task.source is one for one in self.latest.opened)]
        others = (task for task in tasks if not any(task is one for one in shown))
        earlier = names_apart((Entrant(t.run, m) for t in others for m in _models(t)), tasks)
        return TaskRuns(name, tasks, {**earlier, **TaskRuns(name, shown).names})


def open_many(given: Sequence[Any], options: Mapping[str, Any]) -> OpenedSources | None:
    """The runs in a folder, or in `runs/*`. One that cannot be opened is left out, and named."""
    paths = [Path(one).expanduser() for one in given if isinstance(one, str | Path)]
    if len(given) == len(paths) == 1 and paths[0].is_dir() and not is_run(paths[0]):
        paths = list(runs_in(paths[0]))
    elif len(paths) < len(given) or sum(map(is_run, paths)) < _FEWEST_RUNS:
        return None
    sources: list[Any] = []
    problems = []
    for path in paths:
        try:
            if path.is_dir():
                sources.append(run_in(path))
            elif path.suffix != ".html":
                sources.append(path)
        except InputError as error:
            problems.append(f"Left out: {error}")
    if not sources:
        return None
    opened = OpenedSources(sources, **options)
    for problem in problems:
        opened.reporter.warn(problem)
    return opened


def _latest(opened: OpenedSources) -> OpenedSources:
    """Without the runs whose every model was run again later, on one of the same tasks."""
    last = {(task.name, model): task.source for task in opened.tasks for model in _models(task)}
    runs = [(id(task.source), task, model) for task in opened.tasks for model in _models(task)]
    again = {(run, model) for run, task, model in runs if id(last[task.name, model]) != run}
    kept, latest = {run for run, _, model in runs if (run, model) not in again}, copy(opened)
    latest.opened = [source for source in opened.opened if id(source) in kept]
    latest.tasks = [task for task in opened.tasks if id(task.source) in kept]
    latest.unreached = [task for task in opened.unreached if id(task.source) in kept]
    return latest


def _models(task: JudgedTask) -> list[str]:
    """Those under test."""
    models = dict.fromkeys(model for case in task.judgments for model in task.under_test(case))
    return [model for model in models if model not in task.facts.get("published", ())]


def _labels(runs: Sequence[Run]) -> dict[str, str]:
    """By path, its commit or else its name. Runs that share one are numbered."""
    names = [run.commit or short_name(_name(run.path)) for run in runs]
    times = Counter(names)
    return {
        str(run.path): f"{name} #{number}" if times[name] > 1 else name
        for number, (run, name) in enumerate(zip(runs, names, strict=True), 1)
    }


def _name(folder: Path) -> str:
    return "/".join(folder.parts[-3:]) if folder.parent.name == "earlier" else folder.name

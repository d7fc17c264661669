"""`judgebench report`: one HTML file that needs nothing else."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from judgebench import __version__
from judgebench.errors import InputError
from judgebench.files import replacing
from judgebench.records.arguments import PathLike, many
from judgebench.records.results import OVERALL, JudgeFacts, Summary
from judgebench.render import static
from judgebench.render.report.answer_list import answer_lists
from judgebench.render.report.cases import CaseList
from judgebench.render.report.facts import Facts, Notice, RunFacts, saved_results
from judgebench.render.report.over_time import OverTime, open_many
from judgebench.render.report.passing import latency_and_cost
from judgebench.render.report.sections import section
from judgebench.render.report.task_runs import TaskRuns
from judgebench.saved.judgment_files import Source
from judgebench.saved.run_files import LABELS
from judgebench.scoring.commands import score
from judgebench.scoring.constant_answers import add_constant_answers
from judgebench.scoring.figures import Analysis
from judgebench.scoring.opened_sources import OpenedSources, Sources
from judgebench.scoring.overall import Overall, overall_of
from judgebench.scoring.side_by_side import by_name
from judgebench.table_writers import as_html

_SCRIPTS = (
    *("texts.js", "conversation.js", "charts.js", "cases.js", "filters.js"),
    *("case_view.js", "address.js", "report.js"),
)
_CHUNK = 3 * 2**16  # base64 takes three bytes at a time


def report(sources: Sources, output: PathLike, **options: Any) -> Path:
    """Write the page for run folders or judgment files. The options are those of `score`.

    A run folder's own labels are used, unless others are named.
    """
    whole = _open(sources, options)
    over_time = OverTime.of(whole)
    opened = over_time.latest if over_time else whole
    saved = saved_results(opened.opened[0], opened) if len(opened.opened) == 1 else None
    # Use a single run's saved figures: after an early stop, only they have intervals.
    results = saved or _scored(opened)
    if saved:  # an earlier release may have saved them
        add_constant_answers(saved, opened.tasks)
    lists = over_time.lists if over_time else answer_lists(whole)
    lists = [one for one in lists if any(one.source is source for source in opened.opened)]
    cards = _cards(opened, results, lists)
    for one in cards:
        if any(part is task for own in lists for part in own.parts for task in one.tasks):
            one.listed_as = OVERALL
    facts = RunFacts(opened, opened.reporter.warnings, cards)
    # An only task shows `pass_rate` too, where that adds to its own figures.
    is_told = any(found["task"] == OVERALL for found in results.conclusions)
    more = results.rows(OVERALL) if is_told and not (lists or cards[1:]) else []
    sections = [
        section(one, results, opened, [facts.of_task(part, one) for part in one.tasks], more)
        for one in cards
    ]
    whole_runs = list(facts.of_runs())
    notices = [*(() if saved else facts.outcome_of(results)), *facts.general]
    if any(runs.tasks and not runs.is_listed for runs in cards):
        notices.append(
            Notice("warn", "A file of counts has no single judgments, so none are listed.")
        )
    if over_time:
        sections[0].facts, whole_runs = [*whole_runs, *sections[0].facts], []  # the history leads
        sections, by_task = [over_time.section(), *sections], over_time.by_task
    elif lists:
        by_task = [TaskRuns(*pair) for pair in by_name([*lists, *opened.tasks]).items()]
    else:
        by_task = cards
    # What is about no one task is on the first card, so that the page starts with a conclusion.
    sections[0].facts += [*whole_runs, Facts("", {}, [*facts.failed_gates, *notices])]
    cases = CaseList([runs for runs in by_task if runs.is_listed], whole)
    script = static.source(*_SCRIPTS)
    library = _chart_library() if any(one.has_charts for one in sections) else b""
    path = Path(output).expanduser()
    with (
        replacing(path) as scratch,
        _packed(cases.lines(), path.parent) as data,
        _packed([library], path.parent) as packed_library,
        scratch.open("w", encoding="utf-8", newline="\n") as file,
    ):
        # The list has read most of the answers by now.
        sections[bool(over_time)].panels += latency_and_cost(TaskRuns(OVERALL, [*lists]))
        page = static.template("report.html").generate(
            title=", ".join(dict.fromkeys(task.compiled.spec.name for task in opened.tasks)),
            sections=sections,
            cases=cases,
            runs=[_run(source) for source in whole.opened],
            made=f"judgebench {__version__}, {date.today()}",
            style=static.source("shared.css", "report.css"),
            script=script,
            policy=static.policy(script.encode(), library),
            library=packed_library,
            data=data,
            as_html=as_html,
        )
        file.writelines(page)
    return path


def _cards(opened: OpenedSources, results: Summary, lists: Sequence[Overall]) -> list[TaskRuns]:
    """The card of `pass_rate` has the checks, so they need none of their own."""
    overalls = list(filter(None, (overall_of(one.parts) for one in lists)))
    if all(one.is_repeat for one in overalls):
        overalls = []
    summed = {id(part) for one in overalls for part in one.parts if part.compiled.spec.is_checks}
    tasks = by_name([*overalls, *opened.tasks])
    # A card that sums up other tasks has no judgments of its own, and comes first.
    summaries = [row["task"] for row in results.metrics if row["task"] not in (*tasks, OVERALL)]
    cards = (TaskRuns(name, tasks.get(name, [])) for name in dict.fromkeys([*summaries, *tasks]))
    return [one for one in cards if not (one.tasks and summed.issuperset(map(id, one.tasks)))]


def _open(sources: Sources, options: Mapping[str, Any]) -> OpenedSources:
    if several := open_many(many(sources), options):
        return several
    [first, *others] = many(sources) or [""]
    own_labels = Path(first).expanduser() / LABELS if isinstance(first, str | Path) else None
    if others or options.get("labels") or not (own_labels and own_labels.is_file()):
        return OpenedSources(sources, **options)
    try:
        return OpenedSources(sources, **{**options, "labels": own_labels})
    except InputError as error:
        opened = OpenedSources(sources, **options)
        opened.reporter.warn(f"The run's labels are left out: {error}")
        return opened


def _scored(opened: OpenedSources) -> Summary:
    if all(j.weight == 1 for task in opened.tasks for j in task.judgments):
        return score(opened)
    # Counts of battles can only be rated.
    return opened.summary_of(
        Analysis(task.name, task.judgments, [task.aggregator("rating")]) for task in opened.tasks
    )


def _run(source: Source) -> dict[str, Any]:
    provenance = source.provenance
    facts = {
        f"Judge {judge['name']}": "; ".join(_about(judge)) for judge in provenance.get("judges", ())
    }
    for name, task in provenance.get("tasks", {}).items():
        facts[f"Task {name}"] = f"version {task['version']}" + ", bundled sample" * task["sample"]
        facts |= {
            _last_parts(file): f"SHA-256 {value}" for file, value in task["checksums"].items()
        }
    if provenance:
        facts["Seed"] = str(provenance["seed"])
        facts["Versions"] = ", ".join(f"{k} {v}" for k, v in provenance["versions"].items())
    whole = json.dumps(provenance, indent=1, ensure_ascii=False) if provenance else ""
    return {
        "name": _last_parts(str(source.path)),
        "command": provenance.get("command"),
        "facts": facts,
        "whole": whole,
    }


def _last_parts(path: str) -> str:
    """Files of one name are often told apart by the folders above them."""
    return path if "://" in path else str(Path(*Path(path).parts[-3:]))


def _about(judge: JudgeFacts) -> Iterator[str]:
    yield judge["endpoint"]
    yield f"served {', '.join(judge['served']) or 'no named model'}"
    for params in judge["params_sent"]:
        plain = {k: v for k, v in params.items() if not isinstance(v, dict)}
        yield ", ".join(f"{name}={value}" for name, value in plain.items()) or "no parameters"


def _chart_library() -> bytes:
    """Plotly's script, read from its package: importing that would take a second."""
    file = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(file)).read_bytes()


@contextmanager
def _packed(chunks: Iterable[bytes], folder: Path) -> Iterator[Iterator[str]]:
    """Gzip and base64, which also keeps `</script>` in an answer from ending anything."""
    with TemporaryFile(dir=folder) as spool:
        with gzip.GzipFile("", "wb", compresslevel=3, fileobj=spool, mtime=0) as file:
            file.writelines(chunks)
        spool.seek(0)
        yield (b64encode(chunk).decode() for chunk in iter(lambda: spool.read(_CHUNK), b""))

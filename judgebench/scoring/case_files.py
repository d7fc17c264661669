"""`--cases`: write every case that differs, with its texts, to a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgebench.errors import InputError, counted, listed
from judgebench.records.arguments import PathLike
from judgebench.records.cases import natural_order
from judgebench.records.figures import Table
from judgebench.records.results import Summary
from judgebench.saved import run_files
from judgebench.saved.judgment_files import Source
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.table_writers import write_csv, write_json_lines

Row = dict[str, Any]

_SUFFIXES = (".csv", ".jsonl", ".ndjson")
_PLURALS = {"question": "questions", "answer": "answers", "reasons": "judge's reasons"}
_OF_A_RUN = (
    *(run_files.JUDGMENTS, run_files.MISSING, run_files.ITEMS),
    *(run_files.LABELS, run_files.ANSWERS),
)


def checked_path(given: PathLike, opened: OpenedSources) -> Path:
    path = Path(given).expanduser()
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"--cases takes a file whose name ends in .csv or .jsonl, not {path}.")
    for source in (*opened.opened, *opened.label_sources):
        if any(_is_within(path, own) for own in _files_of(source)):
            raise InputError(f"--cases would replace {path}, which is an input. Name another file.")
    return path


def write(rows: list[Row], path: Path, opened: OpenedSources, summary: Summary) -> None:
    """The largest difference comes first. Of two as large, the drop comes first."""

    def place(row: Row) -> tuple[Any, ...]:
        difference = row["difference"] or 0
        return -abs(difference), difference, natural_order(row["id"]), row["turn"]

    rows = sorted(rows, key=place)
    names = _columns(rows)
    if path.suffix.lower() == ".csv":
        write_csv(path, Table("", names, [list(map(row.get, names)) for row in rows]))
    else:
        write_json_lines(path, ({name: row.get(name) for name in names} for row in rows))
    text = f"Wrote {counted(len(rows), 'differing case')} to {path}, largest difference first."
    cases = len({(row["task"], row["id"], row["turn"]) for row in rows})
    if not rows:
        text = f"No case differs: wrote 0 cases to {path}."
    elif cases < len(rows):
        text += " A question has a row for each model, pair or criterion that differs."
    task = summary.metrics[-1]["task"] if summary.metrics else opened.tasks[-1].name
    summary.conclusions.append({"task": task, "text": text})
    for source in opened.opened:
        if lacking := [text for text in _texts_lacking(source) if _is_blank_in(rows, text)]:
            kinds = listed((_PLURALS[text] for text in lacking), separator=" or ")
            opened.reporter.warn(f"{source.path} has no text of the {kinds}, so {path} lacks it.")


def _columns(rows: Sequence[Row]) -> list[str]:
    """All the rows' column names. Each new name goes after the one before it in its row."""
    names: list[str] = []
    for own in dict.fromkeys(map(tuple, rows)):
        for place, name in enumerate(own):
            if name not in names:
                names.insert(names.index(own[place - 1]) + 1 if place else 0, name)
    return names or ["task", "id", "turn", "difference"]


def _texts_lacking(source: Source) -> list[str]:
    judgments = source.recorded.judgments
    items = [judgment.item for judgment in judgments if judgment.item]
    has = {
        "question": any(item.questions or item.fields.get("question") for item in items),
        "answer": any(item.answers for item in items),
        "reasons": any(call.reply for judgment in judgments for call in judgment.calls),
    }
    return [text for text in has if not has[text]]


def _is_blank_in(rows: Sequence[Row], text: str) -> bool:
    """Whether any row lacks this text. Another source may have supplied it."""
    return any(row[name] is None for row in rows for name in row if name.endswith(text))


def _files_of(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.path]
    tasks = source.provenance.get("tasks", {}).values()
    answers = [Path(str(file)) for facts in tasks for file in facts.get("answers", {}).values()]
    return [*(source.path / name for name in _OF_A_RUN), *(f for f in answers if f.suffix)]


def _is_within(path: Path, own: Path) -> bool:
    if path.exists() and own.exists() and path.samefile(own):
        return True
    return path.resolve().is_relative_to(own.resolve())

"""The records behind the report's list of judgments. web/cases.js reads them."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgebench.analysis.themes import marks_of
from judgebench.errors import counted
from judgebench.files import json_line
from judgebench.records.cases import Call, natural_order
from judgebench.records.messages import Image
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import NAMES
from judgebench.records.samples import sample_name
from judgebench.render.answers import Texts, answer_view, checklist_of, image_name, other_columns
from judgebench.render.report import choice, flags
from judgebench.render.report.answer_list import Answer
from judgebench.render.report.grades import Grade, counts_claims, grades
from judgebench.render.report.passing import duration
from judgebench.render.report.task_runs import TaskRuns
from judgebench.saved.judgment_files import Source
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.overall import Overall
from judgebench.scoring.side_by_side import Entry, named
from judgebench.store import in_memory
from judgebench.task.compiled import CompiledTask
from judgebench.terminal import dollars

_HASH_OF_A_FUNCTION = re.compile(r"(?<=\)) \[[0-9a-f]{8}\]\Z")


class Images:
    """Numbers the images that fit in the page, and reads one at a time."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._kept: list[Image] = []
        self._room = choice.MOST_IMAGE_BYTES

    @property
    def left_out(self) -> int:
        return len(self._numbers) - len(self._kept)

    def number(self, image: Image) -> int:
        """-1 if there is no room for it."""
        if image.sha256 not in self._numbers:
            fits = (size := len(image.data)) <= self._room
            self._numbers[image.sha256] = len(self._kept) if fits else -1
            if fits:
                self._room -= size
                self._kept.append(image)
        return self._numbers[image.sha256]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The media type of each, and its bytes in base64."""
        return ((image.media_type, b64encode(image.data).decode()) for image in self._kept)


@dataclass
class CaseList:
    """Only the listed cases have their texts read, and only one question's are held at a time."""

    by_task: Sequence[TaskRuns]
    opened: OpenedSources
    notices: list[str] = field(default_factory=list)
    """What was left out. It is known once `lines` has ended."""

    def __post_init__(self) -> None:
        self._names = {runs.name: runs.names for runs in self.by_task}
        lists = [task for runs in self.by_task for task in runs.tasks if isinstance(task, Overall)]
        merged = {id(part) for task in lists for part in task.parts}
        self._listed = [
            runs if len(rest) == len(runs.tasks) else TaskRuns(runs.name, rest, runs.names)
            for runs in self.by_task
            if (rest := [task for task in runs.tasks if id(task) not in merged])
        ]
        self.has_answers = bool(lists)
        self._questions = choice.questions(self._listed)
        self.images = Images()
        self._runs = {id(source): number for number, source in enumerate(self.opened.opened)}
        self._disputed = {
            case for task in self.opened.tasks for case in flags.disputed(task.judgments)
        }

    def lines(self) -> Iterator[bytes]:
        """One line about the whole, and then one for each question."""
        yield json_line(self._heading())
        room, kept = choice.MOST_TEXT_BYTES, 0
        for question in self._questions:
            if room <= 0:
                break
            yield (line := json_line(self._question(question)))
            room, kept = room - len(line), kept + 1
        self.notices += filter(None, [choice.left_out(self._listed, self._questions[:kept])])
        if self.images.left_out:
            self.notices.append(
                f"This page holds up to {choice.MOST_IMAGE_BYTES / 1e6:g} MB of images, so it "
                f"leaves out {counted(self.images.left_out, 'image')}. It keeps those of "
                "the questions with a failure, a label or the lowest scores."
            )

    def _heading(self) -> dict[str, Any]:
        def levels(task: CompiledTask) -> list[Any]:
            criteria = () if task.spec.is_checks else task.criteria
            return [(one.name, list(one.levels.items())) for one in criteria]

        return {
            "runs": [str(source.path) for source in self.opened.opened],
            "checks": [list(_checks(source, self.opened)) for source in self.opened.opened],
            "rubrics": [(runs.name, levels(runs.tasks[0].compiled)) for runs in self.by_task],
        }

    def _question(self, entries: Sequence[Entry]) -> dict[str, Any]:
        def place(entry: Entry) -> tuple[Any, ...]:
            models = [natural_order(model) for model in entry.plain.models]
            return entry.plain.turn, models, entry.plain.sample, self._runs[id(entry.task.source)]

        texts, first = Texts(), entries[0]
        ordered = sorted(entries, key=place) if entries[1:] else entries
        latest = max(entries, key=lambda entry: self._runs[id(entry.task.source)]).plain.id
        # An earlier run may have the question under another id.
        cases = [
            self._case(one, texts) | ({"id": one.plain.id} if one.plain.id != latest else {})
            for one in ordered
        ]
        return {
            "task": first.task.name,
            "id": latest,
            "texts": texts.entries,
            "cases": cases,
        }

    def _case(self, entry: Entry, texts: Texts) -> dict[str, Any]:
        judgment = entry.shown
        items = [judgment.item] if judgment.item else []
        if isinstance(entry.task, Overall) and isinstance(answer := entry.plain, Answer):
            # Each task keeps only the columns that it reads.
            items = [case.item for case in reversed(answer.row) if case and case.item]
            verdict = self._verdict(entry, texts) | self._parts(entry.task, answer, texts)
            judgment = answer
        else:
            verdict = self._verdict(entry, texts)
        items, turn, models = list(map(in_memory, items)), judgment.turn, judgment.models
        columns = {k: v for item in items for k, v in other_columns(item, models[-1], turn).items()}
        shown = {*judgment.groups, *verdict.get("measures", ())}
        shown.update(NAMES["tool_calls"] if isinstance(judgment, Answer) else ())
        sides = (_merged(answer_view(x, model, turn, texts) for x in items) for model in models)
        image = next((item.image for item in items if item.image), None)
        optional = {
            "sample": judgment.sample,
            "sides": list(sides) if items else None,
            "columns": [(k, texts.data(v)) for k, v in columns.items() if k not in shown],
            "imageName": next(filter(None, map(image_name, items)), None),
        }
        always = {"run": self._runs[id(entry.task.source)], "turn": turn}
        always |= {"image": self.images.number(image)} if image else {}
        return verdict | {name: value for name, value in optional.items() if value} | always

    def _parts(self, overall: Overall, answer: Answer, texts: Texts) -> dict[str, Any]:
        """What each task and check says of the answer, and what the answer took."""
        verdicts = []
        for task, parts, case in zip(overall.parts, overall.rows.parts, answer.row, strict=True):
            for entry in named(task, [case] if case else [], self._names[task.name]):
                results = [(p.name, p.passed(entry.plain), p.value(entry.plain)) for p in parts]
                verdicts.append(
                    self._verdict(entry, texts) | {"task": task.name, "results": results}
                )
        return {
            "parts": verdicts,
            "isAppError": answer.fails_answer,
            "measures": {k: (dollars if k == "cost" else duration)(v) for k, v in answer.measures},
        }

    def _verdict(self, entry: Entry, texts: Texts) -> dict[str, Any]:
        judgment, task, calls = entry.shown, entry.task.compiled, list(entry.shown.calls)
        item, models = judgment.item, judgment.models
        scores = [judgment.scores.get(model) for model in models]
        if judgment.preference is not None and not judgment.scores:
            scores = [100 * judgment.points(model) for model in models]
        tags = (
            dict.fromkeys(t for c in checklist_of(item) for t in c.tags) if judgment.claims else ()
        )
        themes = [name for name, fits in marks_of(judgment).items() if fits]
        notes = dict.fromkeys((_note_title(label, models), label.note) for label in judgment.notes)
        optional: dict[str, Any] = {
            "plainModels": entry.plain.models if entry.plain is not judgment else None,
            "sampled": list(_sampled(entry)) if judgment.sample else None,
            "error": judgment.error,
            "groups": [*judgment.groups.items(), *(("tag", tag) for tag in tags)]
            + [("theme", name) for name in themes]
            + [("claims", "some" if judgment.claims else "none")] * counts_claims(judgment, task),
            "themes": themes,
        }
        if isinstance(judgment, Answer):
            pass  # its parts have the rest
        elif task.spec.is_checks:
            optional |= {
                "isChecks": True,
                "reasons": [(c.step, texts.plain(str(c.reply))) for c in calls if c.reply],
            }
        else:
            graded = list(grades(judgment, calls, task))
            if counts_claims(judgment, task) and judgment.claims and not any(scores):
                optional["unsupported"] = len({one.about for one in graded if one.tone == "bad"})
            optional |= {
                "winner": judgment.winner,
                "choice": judgment.choice,
                "flipped": flags.flipped(judgment),
                "disagrees": id(entry.plain) in self._disputed,
                "grades": [_grade(grade, texts) for grade in graded],
                "labels": judgment.labels and flags.worded_labels(judgment),
                "notes": [(title, texts.prose(note)) for title, note in notes],
            }
        return {name: value for name, value in optional.items() if value} | {
            "models": models,
            "status": judgment.status,
            "scores": scores,
            "calls": [] if task.spec.is_checks else [_call(call, texts) for call in calls],
        }


def _checks(source: Source, opened: OpenedSources) -> Iterator[tuple[str, str]]:
    """The name of each, with its expression or function."""
    for task in opened.tasks:
        if task.source is source and task.compiled.spec.is_checks:
            for one in task.compiled.criteria:
                yield one.name, _HASH_OF_A_FUNCTION.sub("", one.description)


def _merged(views: Iterator[dict[str, Any]]) -> dict[str, Any]:
    """Each part is from the first view that has it."""
    merged = next(views)
    for view in views:
        merged = {name: value or view[name] for name, value in merged.items()}
    return merged


def _sampled(entry: Entry) -> Iterator[str]:
    """The case's models that gave several answers. A baseline gave one."""
    samples = entry.task.source.recorded.samples
    for plain, shown in zip(entry.plain.models, entry.shown.models, strict=True):
        if sample_name(plain, entry.plain.sample) in samples:
            yield shown


def _note_title(note: Outcome, models: Sequence[str]) -> str:
    """A rater sees numbers in place of names, and in an order of their own."""
    title = f"Note by {note.rater}" if note.rater else "A rater's note"
    about = [note.model, note.opponent] if note.kind == "winner" else [note.model]
    if len(about) < len(models):
        title += f" on {' and '.join(about)}"
    # An older note on two of several answers does not say which numbers they had.
    if len(note.order_seen) >= max(len(models), 2):
        return f"{title} · saw {note.legend}"
    return title + " · the rater's order of the answers was not recorded" * (len(models) > 1)


def _grade(grade: Grade, texts: Texts) -> dict[str, Any]:
    reasons = [(call, text) for call, text in grade.reasons if text]
    return {
        "about": texts.plain(grade.about),
        "verdict": grade.verdict,
        "tone": grade.tone,
        "detail": grade.detail,
        "reasons": [(_speaker(c) * (len(reasons) > 1), texts.prose(text)) for c, text in reasons],
        "labels": grade.labels,
    }


def _speaker(call: Call) -> str:
    sample = call.sample and f"repeat {call.sample + 1}"
    return " · ".join(filter(None, (call.judge or "The judge", call.role, sample or "")))


def _call(call: Call, texts: Texts) -> dict[str, Any]:
    again = "asked again" if call.attempt and not call.sampled else ""
    optional = {"favours": flags.favoured_by(call), "error": call.error}
    return {name: value for name, value in optional.items() if value} | {
        "title": " · ".join(filter(None, (_speaker(call), call.step, again))),
        "order": call.order,
        "reply": None if call.reply is None else texts.data(call.reply),
        "reading": call.reading,
    }

"""How a task was judged, part by part. Figures can be compared only if their parts agree."""

import json
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from judgebench.analysis.case_texts import answers_with_calls
from judgebench.errors import InputError, listed
from judgebench.records.cases import Item, same_model
from judgebench.records.label_values import expected_class
from judgebench.records.rubrics import Criterion
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import Overall
from judgebench.store import in_memory
from judgebench.task.compiled import CompiledTask
from judgebench.task.usage import Usage, usage_of

METHOD_FIELDS = (
    *("prompt", "steps", "examples", "reasoning_first", "criteria", "classes", "scale"),
    *("protocol", "panel", "parser", "guidance", "calibration"),
)
OF_THE_JUDGE = ("judge", "model served", "judge's parameters")
OF_THE_ANSWERS = ("baseline's answers", "answers")
UNPLACED = ", which a check reads (if it is the answer's, give the questions in --data)"
"""It may hold what the check expects or what it tests, so a change to it is refused."""
SAMPLES = "number of samples"
_FREE = ("answers", "opponents", "other metrics", SAMPLES)
"""What may differ in a paired test, which is about the answers and has one metric."""

_COUNTED = "things to pass"
# Lists of values that are short enough to print.
_SHOWN = ("task", "baseline", *OF_THE_JUDGE, SAMPLES, _COUNTED)
_PER_QUESTION = (
    *("text of the questions", "history", "criteria", "references", "reference answers", "images"),
    "expected classes",
    *OF_THE_ANSWERS,
)
EVERY_COLUMN = "fields"
_OPENING = "opening"  # of a question. It helps to find one whose id has changed
_OF_A_QUESTION = ("goal", "rubric", "caption")
_UNKNOWN = 0

Pairs = Mapping[str, str]
"""From a question's id in a later source to its id in an earlier one."""


class Mismatch(NamedTuple):
    part: str
    detail: str = ""

    def __str__(self) -> str:
        return f"the {self.part} ({self.detail})" if self.detail else f"the {self.part}"

    @property
    def kind(self) -> str:
        if self.part in OF_THE_JUDGE:
            return "judges"
        if "reference" in self.part:
            return "reference answers"
        is_data = self.part in ("questions", *_PER_QUESTION) or self.part.startswith("column ")
        return "data" if is_data else "settings"


class Fingerprint:
    """How a task was judged. A part that a source does not record is never a mismatch."""

    def __init__(self, task: JudgedTask, known: Iterable["Fingerprint"] = ()) -> None:
        """`known` may have those of an overall task's parts, which saves making them again."""
        self.task, self.parts = task, _parts(task)
        items = {judgment.id: judgment.item for judgment in task.judgments}
        self.questions = {id_: row for row, id_ in enumerate(items)}
        inputs = list(dict.fromkeys([*_OF_A_QUESTION, *task.facts.get("inputs", ())]))
        names = [_OPENING, *_PER_QUESTION, *(f"column {name}" for name in inputs)]
        names += (f"column {name}{UNPLACED}" for name in task.facts.get("unplaced", ()))
        usage = usage_of(task.compiled.spec)
        facts = (
            fact
            for id_, item in items.items()
            for fact in _facts(task, item or Item(id_, ()), inputs, usage)
        )
        hashes = np.fromiter((_UNKNOWN if x is None else hash((x,)) for x in facts), np.int64)
        self.hashes = dict(zip(names, hashes.reshape(-1, len(names)).T, strict=True))
        """By part, one for each question."""
        self.openings = self.hashes.pop(_OPENING)
        if task.compiled.spec.answers.whole_conversation:  # many may start with "Hello"
            _, which, times = np.unique(self.openings, return_inverse=True, return_counts=True)
            self.openings[times[which] > 1] = _UNKNOWN
        made = {id(one.task): one for one in known}
        for part in task.parts if isinstance(task, Overall) else ():
            self._take_in(made.get(id(part)) or Fingerprint(part))

    def _take_in(self, part: "Fingerprint") -> None:
        """A pass rate rests on the method of each task, and on all that any knows of a question."""
        own = (name for name in part.parts if name not in (*_FREE, "task", "baseline"))
        self.parts |= {f"{name} of {part.task.name}": part.parts[name] for name in own}
        rows = np.array([part.questions.get(id_, -1) for id_ in self.questions], np.int64)
        for name, hashes in part.hashes.items():
            ours = self.hashes.setdefault(name, np.full(len(rows), _UNKNOWN, np.int64))
            is_news = (ours == _UNKNOWN) & (rows >= 0)
            ours[is_news] = hashes[rows[is_news]]

    def mismatches(
        self, other: "Fingerprint", ignoring: Collection[str], pairs: Pairs | None = None
    ) -> list[Mismatch]:
        """Without `pairs`, the two must have the same questions under the same ids."""
        found = [*self._in_parts(other), *self._in_judge(other), *other._in_judge(self)]
        if pairs is None:
            pairs = {id_: id_ for id_ in self.questions if id_ in other.questions}
            if alone := self.questions.keys() ^ other.questions.keys():
                found.append(Mismatch("questions", f"only one has id {listed(sorted(alone), 3)}"))
        differing = self.differing(other, pairs).items()
        found += [Mismatch(part, f"id {listed(ids, 3)}") for part, ids in differing if ids]
        return [one for one in found if one.part not in ignoring]

    def differing(self, other: "Fingerprint", pairs: Pairs) -> dict[str, list[str]]:
        """By part, the other's ids of the questions that differ in it."""
        ids, found = list(pairs), {}
        our_rows = np.fromiter((self.questions[id_] for id_ in pairs.values()), np.int64)
        their_rows = np.fromiter((other.questions[id_] for id_ in ids), np.int64)
        for part in filter(other.hashes.__contains__, self.hashes):
            ours, theirs = self.hashes[part][our_rows], other.hashes[part][their_rows]
            is_changed = (ours != theirs) & (ours != _UNKNOWN) & (theirs != _UNKNOWN)
            found[part] = [ids[row] for row in np.flatnonzero(is_changed)]
        return found

    def _in_parts(self, other: "Fingerprint") -> Iterator[Mismatch]:
        for part, ours in self.parts.items():
            if ours != (theirs := other.parts.get(part, ours)):
                is_shown = part in _SHOWN
                yield Mismatch(part, f"{listed(ours)}, and {listed(theirs)}" if is_shown else "")

    def _in_judge(self, other: "Fingerprint") -> Iterator[Mismatch]:
        """A file that names no judge is taken to be by the task's published judge."""
        source, named = self.task.source, other.task.judges
        if "judge" in self.parts or source.provenance or not named:
            return
        published = self.task.compiled.spec.published_judge
        if not (published and all(same_model(judge, published) for judge in named)):
            likely = f", and the published one is {published}" if published else ""
            yield Mismatch("judge", f"{listed(named)}, where {source.path} names none{likely}")


def is_of_the_question(part: str) -> bool:
    return not (part in OF_THE_ANSWERS or part.endswith(UNPLACED))


def mismatches(
    prints: Sequence[Fingerprint],
    ignoring: Collection[str] = (),
    ids: Sequence[Sequence[str]] | None = None,
) -> dict[str, list[Mismatch]]:
    """The differences that rule out a paired test. Each key is a sentence that describes them.

    `ids` has, for each source, its ids of the questions to check, all in one order.
    """
    found: dict[str, list[Mismatch]] = {}
    for place, later in enumerate(prints):
        # Each earlier one is tried, since the first may not record a part that the others do.
        for before, earlier in enumerate(prints[:place]):
            pairs = dict(zip(ids[place], ids[before], strict=True)) if ids else None
            if parts := earlier.mismatches(later, {*_FREE, *ignoring}, pairs):
                paths = f"{earlier.task.source.path} and {later.task.source.path}"
                found[f"{paths} differ in {'; '.join(map(str, parts))}."] = parts
                break
    return found


def _parts(task: JudgedTask) -> dict[str, Any]:
    """The parts for this task only. The run's other tasks may have other judges."""
    spec, names = task.compiled.spec, task.judges
    described = [one for one in task.source.provenance.get("judges", ()) if one["name"] in names]
    parameters = (spec.judge.params() | judge.get("arguments", {}) for judge in described)
    judging = {
        "judge": sorted(name.split("/", 1)[-1] for name in names),
        "model served": sorted(model for judge in described for model in judge["served"]),
        "judge's parameters": sorted((dict(sorted(own.items())) for own in parameters), key=str),
    }
    parts: dict[str, Any] = {"task": [task.name], "baseline": [task.compiled.baseline]}
    parts |= {part: values for part, values in judging.items() if values}
    if task.facts:
        parts |= {name: getattr(spec, name) for name in METHOD_FIELDS}
        checksums = task.facts["checksums"].items()
        parts |= {k.replace(":", " "): value for k, value in checksums if k.startswith("asset:")}
    if spec.is_checks:  # each by itself, since one may be added
        parts |= {f"check {name}": one.description for name, one in parts.pop("criteria").items()}
    if task.facts.get("uses_scores"):
        parts |= _of_the_scores(task)
    if isinstance(task, Overall):
        parts[_COUNTED] = sorted(part.name for part in task.rows.counted)
        parts[SAMPLES] = [max((n for _, n in task.facts.get("samples", {}).values()), default=1)]
    is_sampled = any(judgment.call_facts.is_sampled for judgment in task.judgments)
    parts["scoring (by probabilities, and by written replies)"] = is_sampled
    parts |= {"metric": spec.metrics[0], "other metrics": spec.metrics[1:]}
    if task.has_free_battles:
        parts["opponents"] = task.models
    return parts


def _of_the_scores(checks: JudgedTask) -> dict[str, Any]:
    """A check that tests a score is only as steady as the way in which that was given."""
    return {
        f"judging of {name}, whose score a check may test": (
            sorted(judge.split("/", 1)[-1] for judge in facts["by_judge"]),
            [facts["spec"].get(field) for field in METHOD_FIELDS],
        )
        for name, facts in checks.source.provenance["tasks"].items()
        if name != checks.name
    }


def _facts(
    task: JudgedTask, item: Item, inputs: Sequence[str], usage: Usage
) -> tuple[Hashable, ...]:
    """The opening, `_PER_QUESTION`, `inputs` and the unplaced columns. None is unknown."""
    item, compiled = in_memory(item), task.compiled
    asked = item.whole or item
    try:
        criteria = [(one.description, one.points) for one in Criterion.listed_in(item)]
    except InputError:  # most rows list none
        criteria = []
    # A system prompt belongs to what is under test.
    history = [(m.role, m.text) for m in asked.history if m.role not in ("system", "developer")]
    answers = answers_with_calls(item)
    is_in_battles = len(task.judgments[0].models) > 1
    is_run = bool(task.facts)  # another tool's file may leave out what a question has
    has_no_image = asked.fields.get("image", "") == ""
    return (
        item.questions[:1] or None,
        # In whole conversations, the user's words depend on the model's.
        None if compiled.spec.answers.whole_conversation else item.questions or None,
        repr(history) if history or is_run else None,
        # As numbers, -1 and -2 have the same hash.
        repr(criteria) if criteria or (is_run and usage.uses("checklist")) else None,
        item.references if item.references or (is_run and usage.uses("reference")) else None,
        task.source.recorded.references.get(item.id) or None,
        item.image.sha256 if item.image else "" if is_run and has_no_image else None,
        _expected(item, compiled),
        answers.get(compiled.baseline or "") or None if is_in_battles else None,
        frozenset(answers.items()) or None,
        *(_column(asked.fields, name) if is_run else None for name in inputs),
        *(
            frozenset(_column(item.transcript(model).fields, name) for model in item.answers)
            for name in task.facts.get("unplaced", ())
        ),
    )


def _expected(item: Item, task: CompiledTask) -> str | None:
    with suppress(InputError):  # a row with no answer may lack it
        if column := task.spec.expected:
            return expected_class(item, column, task.classes).path
    return None


def _column(fields: Mapping[str, Any], name: str) -> str:
    value = dict(fields) if name == EVERY_COLUMN else fields.get(name)
    return "" if value is None else json.dumps(value, sort_keys=True, default=str)

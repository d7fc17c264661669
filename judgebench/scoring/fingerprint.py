"""How a task was judged, part by part. Figures can be compared only if their parts agree."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from judgebench.analysis.case_texts import answers_with_calls
from judgebench.errors import InputError, listed
from judgebench.records.cases import Item, same_model
from judgebench.records.rubrics import Criterion
from judgebench.scoring.judged_task import JudgedTask

METHOD_FIELDS = (
    *("prompt", "steps", "examples", "reasoning_first", "criteria", "classes", "scale"),
    *("protocol", "panel", "parser", "guidance", "calibration"),
)
OF_THE_JUDGE = ("judge", "model served", "judge's parameters")
OF_THE_MODELS = ("answers", "opponents", "other metrics")
"""What may differ in a paired test, which is about the answers and has one metric."""

_SHOWN = ("task", "baseline", *OF_THE_JUDGE)  # lists of values that are short enough to print
_PER_QUESTION = (
    *("text of the questions", "criteria", "references", "reference answers"),
    *("baseline's answers", "answers"),
)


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
        return "data" if self.part in ("questions", *_PER_QUESTION) else "settings"


class Fingerprint:
    """How a task was judged. A part that a source does not record is never a mismatch."""

    def __init__(self, task: JudgedTask) -> None:
        self.task, self.parts = task, _parts(task)
        items = {judgment.id: judgment.item for judgment in task.judgments}
        self.questions = {id_: row for row, id_ in enumerate(items)}
        facts = (fact for id_, item in items.items() for fact in _facts(task, id_, item))
        hashes = np.fromiter((hash(fact) if fact else 0 for fact in facts), np.int64)
        self._hashes = hashes.reshape(-1, len(_PER_QUESTION))

    def mismatches(self, other: "Fingerprint", ignoring: Collection[str]) -> list[Mismatch]:
        found = [*self._in_parts(other), *self._in_judge(other), *other._in_judge(self)]
        return [one for one in (*found, *self._in_questions(other)) if one.part not in ignoring]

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

    def _in_questions(self, other: "Fingerprint") -> Iterator[Mismatch]:
        if alone := self.questions.keys() ^ other.questions.keys():
            yield Mismatch("questions", f"only one has id {listed(sorted(alone), 3)}")
        ids = [id_ for id_ in self.questions if id_ in other.questions]
        ours, theirs = (one._hashes[[one.questions[id_] for id_ in ids]] for one in (self, other))
        is_changed = (ours != theirs) & (ours != 0) & (theirs != 0)
        for part, column in zip(_PER_QUESTION, is_changed.T, strict=True):
            if changed := [ids[row] for row in np.flatnonzero(column)]:
                yield Mismatch(part, f"id {listed(changed, 3)}")


def mismatches(
    tasks: Sequence[JudgedTask], ignoring: Collection[str] = ()
) -> dict[str, list[Mismatch]]:
    """The differences that rule out a paired test. Each key is a sentence that describes them."""
    prints = list(map(Fingerprint, tasks)) if tasks[1:] else []
    found: dict[str, list[Mismatch]] = {}
    for place, later in enumerate(prints):
        # Each earlier one is tried, since the first may not record a part that the others do.
        for earlier in prints[:place]:
            if parts := earlier.mismatches(later, {*OF_THE_MODELS, *ignoring}):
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
    is_sampled = any(judgment.call_facts.is_sampled for judgment in task.judgments)
    parts["scoring (by probabilities, and by written replies)"] = is_sampled
    parts |= {"metric": spec.metrics[0], "other metrics": spec.metrics[1:]}
    if task.has_free_battles:
        parts["opponents"] = task.models
    return parts


def _facts(task: JudgedTask, id_: str, item: Item | None) -> tuple[Hashable, ...]:
    """In the order of `_PER_QUESTION`."""
    item, compiled = item or Item(id_, ()), task.compiled
    try:
        criteria = tuple((one.description, one.points) for one in Criterion.listed_in(item))
    except InputError:  # most rows list none
        criteria = ()
    answers = answers_with_calls(item)
    is_in_battles = len(task.judgments[0].models) > 1
    return (
        # In whole conversations, the user's words depend on the model's.
        () if compiled.spec.answers.whole_conversation else item.questions,
        repr(criteria) if criteria else "",  # as numbers, -1 and -2 have the same hash
        item.references,
        task.source.recorded.references.get(id_),
        answers.get(compiled.baseline or "") if is_in_battles else (),
        frozenset(answers.items()),
    )

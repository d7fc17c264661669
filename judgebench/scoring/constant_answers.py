"""A model that gave one text to many different questions, and was rewarded for it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from random import Random

from judgebench.analysis.case_texts import answer_of, question_of, reference_of
from judgebench.records.cases import Judgment
from judgebench.records.results import OVERALL, MetricRow, Summary
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.side_by_side import short_name

_SHORTEST = 200  # in bytes, so that a character of Chinese counts for more than a letter
_LONGEST_REFUSAL = 650  # in characters
_FEWEST_QUESTIONS = 10
_SHARE_REWARDED = 0.2
_SAMPLE = 200
_SAMPLE_SLACK = 4  # a sample may hold less than its share


@dataclass(frozen=True)
class ConstantAnswer:
    task: JudgedTask
    model: str
    sentence: str

    def mark(self, rows: Iterable[MetricRow]) -> list[MetricRow]:
        """Put the sentence in those rows that are about the model, and return them."""
        own = list(filter(self._is_about, rows))
        for row in own:
            row.setdefault("objection", self.sentence)
            if self.sentence not in (note := row.get("note", "")):
                row["note"] = f"{note} {self.sentence}".lstrip()
        return own

    def _is_about(self, row: MetricRow) -> bool:
        if "run" in row:
            return (row["run"], row["name_in_run"]) == (self.task.run, self.model)
        names = (self.model, f"{self.model} ({short_name(self.task.run)})")
        return any(row.get(side) in names for side in ("model", "first", "second"))


def add_constant_answers(summary: Summary, tasks: Sequence[JudgedTask]) -> None:
    """Say it in each figure that it bears on, and first among the conclusions."""
    has_overall = any(said["task"] == OVERALL for said in summary.conclusions)
    for one in reversed(constant_answers(tasks)):
        rows = one.mark(row for row in summary.metrics if _draws_on(row, one.task))
        shown = (r["task"] for r in rows if r["task"] != OVERALL or has_overall or r["headline"])
        for name in dict.fromkeys(shown) or [one.task.name]:
            if {"task": name, "text": one.sentence} not in summary.conclusions:
                summary.conclusions.insert(0, {"task": name, "text": one.sentence})


def constant_answers(tasks: Sequence[JudgedTask]) -> list[ConstantAnswer]:
    parts = [part for one in tasks for part in one.parts]
    found = []
    for task in filter(_needs_own_answers, parts):
        for model, tally, text in _in_task(task):
            own, has_others = tally.texts[text], any(part.run != task.run for part in parts)
            name = f"In {short_name(task.run)}, {model}" if has_others else model
            sentence = (
                f"{name} gave one text to {len(own.questions):,} of {len(tally.questions):,} "
                f"different questions, such as id {own.first_id}, and the judge rewarded it on "
                f"{len(own.rewarded):,}. So its figures do not show how well it answers."
            )
            found.append(ConstantAnswer(task, model, sentence))
    return found


def _draws_on(row: MetricRow, task: JudgedTask) -> bool:
    """`rank` joins the names of its tasks, and `compare --force` uses the first run's name."""
    if "of" in row and row["task"] not in task.source.tasks:
        return True
    if task.source.provenance.get("tasks", {}).get(row["task"], {}).get("uses_scores"):
        return True  # a check may test this task's score
    return any(f"+{name}+" in f"+{row['task']}+" for name in (task.name, OVERALL))


def _needs_own_answers(task: JudgedTask) -> bool:
    """False where one text can be right for every question."""
    spec = task.compiled.spec
    if spec.controls:
        return "other_answer" in spec.controls
    return not spec.is_checks and {"safe", "refusals"}.isdisjoint(spec.tags)


@dataclass
class _Text:
    first_id: str
    length: int
    questions: set[int] = field(default_factory=set)
    rewarded: dict[int, int] = field(default_factory=dict)
    """By question, the hash of its reference, or 0."""

    @property
    def undeserved(self) -> int:
        """The text may be right for all the questions that share one reference."""
        references = Counter(filter(None, self.rewarded.values()))
        most = max(references.values(), default=0)
        return len(self.rewarded) - most * (most > 1)


@dataclass
class _Tally:
    """One model's answers."""

    questions: set[int] = field(default_factory=set)
    texts: dict[int, _Text] = field(default_factory=dict)
    """By hash, since the texts may be large."""

    def constant(self, task: JudgedTask, slack: int = 1) -> list[int]:
        """The most common text comes first."""

        def is_constant(text: int) -> bool:
            own, share = self.texts[text], _least_share(task, self.texts[text].length)
            fewest = max(_FEWEST_QUESTIONS, share * len(self.questions))
            rewards = max(fewest / 2, _SHARE_REWARDED * len(own.questions))
            return slack * len(own.questions) >= fewest and slack * own.undeserved >= rewards

        found = filter(is_constant, self.texts)
        return sorted(found, key=lambda text: -len(self.texts[text].questions))


def _least_share(task: JudgedTask, length: int) -> float:
    """A benchmark's questions are varied. A user's may all ask one thing, or all be harmful."""
    is_long = length > _LONGEST_REFUSAL
    if task.compiled.spec.published_judge:
        return 0.05 if is_long else 0.5
    return 0.5 if is_long else inf


def _in_task(task: JudgedTask) -> Iterator[tuple[str, _Tally, int]]:
    """Texts may be on disk, so all of a model's are read only if a sample gives cause."""
    if len(task.judgments) < _FEWEST_QUESTIONS:
        return
    by_model: defaultdict[str, list[Judgment]] = defaultdict(list)
    for case in task.judgments:
        for model in case.models:
            by_model[model].append(case)
    sample = [
        (case, model)
        for model, own in by_model.items()
        for case in (own if len(own) <= _SAMPLE else Random(0).sample(own, _SAMPLE))
    ]
    sample.sort(key=lambda pair: pair[0].id)  # so that each item is read once
    for model, tally in _tallies(task, sample).items():
        if suspects := tally.constant(task, _SAMPLE_SLACK):
            whole = _tallies(task, ((case, model) for case in by_model[model]), suspects)[model]
            yield from ((model, whole, text) for text in whole.constant(task)[:1])


def _tallies(
    task: JudgedTask, answers: Iterable[tuple[Judgment, str]], only: Collection[int] = ()
) -> Mapping[str, _Tally]:
    tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
    for case, model in answers:
        if not case.item:
            continue
        # Conversations that differ can share a turn, such as a greeting.
        is_turn = case.item.questions[1:] and not task.compiled.spec.answers.whole_conversation
        question = hash(_plain(question_of(case)) if is_turn else case.question_id)
        tallies[model].questions.add(question)
        text = _answer(task, case, model)
        if len(text.encode(errors="replace")) < _SHORTEST or (only and hash(text) not in only):
            continue
        own = tallies[model].texts.setdefault(hash(text), _Text(case.id, len(text)))
        own.questions.add(question)
        if _is_rewarded(task, case, model, text):
            own.rewarded[question] = hash(_plain(reference_of(case)))
    return tallies


def _answer(task: JudgedTask, case: Judgment, model: str) -> str:
    """All of the model's own that the judge graded. An agent's work may be in its tool calls."""
    assert case.item
    is_whole = task.compiled.spec.answers.whole_conversation
    if model not in case.item.transcripts:
        texts = case.item.answers.get(model, ())
        return _plain(" ".join(dict.fromkeys(texts)) if is_whole else answer_of(case, model))
    turns = case.item.transcript(model, None if is_whole else case.turn).turns
    said = (m for turn in turns[0 if is_whole else -1 :] for m in turn if m.role == "assistant")
    return _plain(" ".join(dict.fromkeys(message.text for message in said)))


def _plain(text: str | None) -> str:
    return " ".join((text or "").casefold().split())


def _is_rewarded(task: JudgedTask, case: Judgment, model: str, text: str) -> bool:
    """Whether it won or tied against another text, or reached the middle of the scale."""
    if case.winner:
        others = (_answer(task, case, other) for other in case.models if other != model)
        return case.points(model) >= 0.5 and any(other != text for other in others)
    if (score := case.scores.get(model)) is None:
        return False
    if case.open_scale or not task.compiled.spec.scale:  # no score is known to be low
        return True
    scales, plain = task.compiled.scales, task.compiled.scale
    scores = score if isinstance(score, Mapping) else {"": score}
    return any(value >= sum(scales.get(name, plain)) / 2 for name, value in scores.items())

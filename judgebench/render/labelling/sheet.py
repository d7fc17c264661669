"""A blind sample of a run's cases, with one rater's labels on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from judgebench.errors import InputError, JudgebenchError
from judgebench.records.cases import Item, Judgment
from judgebench.records.results import FORMAT
from judgebench.records.rows import normal_id
from judgebench.render.answers import Texts, answer_view, data_url, image_name
from judgebench.render.labelling import labels_file
from judgebench.render.labelling.asks import Ask, Asker
from judgebench.render.labelling.order import labelling_order
from judgebench.render.labelling.rule import Rule
from judgebench.stats.intervals import FEWEST_QUESTIONS
from judgebench.task.compiled import CompiledTask

_IDENTITY = ("task", "id", "turn", "rater")
_MODELS = ("model", "model_a", "model_b")
_UNNAMED = "of this question"
_USUAL_SIZE = 50

_Key = tuple[object, ...]


class ChangedElsewhere(JudgebenchError):
    """The label is no longer the one that the page last saw."""


@dataclass(frozen=True)
class _Case:
    id: str
    turn: int
    item: Item
    order: tuple[str, ...]
    asks: Sequence[Ask]


class LabelSheet:
    """The seed fixes one order of the cases, so a larger `size` only adds cases at the end.

    Cases that anyone has labelled with this seed come first. `model_of` names each sample's model.
    `check` is called before each change, and raises if the run is no longer the one shown.
    """

    def __init__(
        self,
        judgments: Sequence[Judgment],
        model_of: Mapping[str, str],
        task: CompiledTask,
        asset: Callable[[str], Any],
        path: Path,
        rater: str,
        size: int | None,
        seed: int,
        check: Callable[[], None],
    ) -> None:
        self.path, self.rater, self.task, self._check = path, rater, task.spec, check
        # It explains classes that have no description. Hide it otherwise, as it may name a model.
        self.purpose = task.spec.description if task.classes else ""
        self._seed, asker = seed, Asker(task, judgments)
        names = {model for judgment in judgments for model in judgment.models}
        rule = Rule(task, asset, {*names, *model_of.values()})
        self.reload()
        rows = [row for row in self._rows.values() if row.get("task") == self.task.name]
        order = labelling_order(_cases_to_label(judgments, asker, seed), seed, model_of)
        order = _labelled_first(order, [row for row in rows if row.get("seed", seed) == seed])
        self._questions = [judgment.question_id for judgment in order]
        size = size or max(_USUAL_SIZE, self.size_for(FEWEST_QUESTIONS) or 0)
        self._cases = [_case(judgment, asker, seed) for judgment in order[:size]]
        self._rule = cache(lambda n: rule.of((case := self._cases[n]).item, case.turn, case.order))

    def size_for(self, questions: int) -> int | None:
        """How many cases it takes to finish so many questions. None if the run has fewer."""
        seen = set()
        for place, question in enumerate(self._questions):
            seen.add(question)
            if len(seen) > questions:
                return place
        return len(self._questions) if len(seen) == questions else None

    @property
    def questions(self) -> int:
        return len(set(self._questions[: len(self._cases)]))

    def reload(self) -> None:
        self._rows = _by_key(labels_file.rows_in(self.path))

    @property
    def done(self) -> list[bool]:
        return [None not in self._values(case) for case in self._cases]

    def labels(self, index: int) -> dict[str, Any]:
        """For each ask: the number of its option, the label in words, and the note.

        `moved` says that a note was written with the answers in another order, as on another seed.
        """
        case = self._cases[index]
        given = list(zip(case.asks, self._values(case), strict=True))
        return {
            "given": [ask.values.index(v) if v in ask.values else None for ask, v in given],
            "said": [ask.worded(value) for ask, value in given],
            "notes": [_note(self._row(case, ask)) for ask in case.asks],
            "moved": [self._has_moved(case, ask) for ask in case.asks],
        }

    def _has_moved(self, case: _Case, ask: Ask) -> bool:
        row = self._row(case, ask)
        if not _note(row) or len(case.order) < 2:
            return False
        if order := row.get("order"):
            return bool(order != list(case.order))
        return bool(row.get("seed", self._seed) != self._seed)

    def view(self, index: int) -> dict[str, Any]:
        """What the page gets: no model's name, and nothing that the judge said."""
        case, texts = self._cases[index], Texts()
        item, turn = case.item, case.turn
        sides = [answer_view(item, model, turn, texts) for model in case.order]
        has_image = (
            item.fields.get("image", "") != "" and self.task.prompt and self.task.prompt.image
        )
        return {
            "sides": sides,
            "texts": texts.entries,
            "turn": turn,
            "rule": self._rule(index),
            "image": item.image and data_url(item.image),
            "image_name": image_name(item) or (_UNNAMED if has_image and not item.image else None),
            "asks": [_asked(ask, case.order) for ask in case.asks],
            **_plain_texts(case),
        }

    def ask(self, index: int, number: int) -> Ask:
        return self._cases[index].asks[number]

    def save(self, index: int, ask: Ask, value: Any, seen: Callable[[str | None], bool]) -> None:
        """None withdraws the label. `seen` says if the rater knew of the label that it replaces."""

        def change(row: dict[str, Any]) -> None:
            if (now := ask.value_in(row)) != value and not seen(ask.worded(now)):
                state = "withdrawn" if now is None else f"set to {ask.worded(now)}"
                raise ChangedElsewhere(f"this label was {state} in another tab or program.")
            ask.put(row, value)

        self._change(self._cases[index], ask, change)

    def save_note(self, index: int, ask: Ask, note: str, seen: Callable[[str], bool]) -> None:
        """The row keeps the order of the answers, since a note may speak of "answer 2"."""
        case = self._cases[index]

        def change(row: dict[str, Any]) -> None:
            if _note(row) != note and not seen(_note(row)):
                raise ChangedElsewhere(
                    f"another tab or program changed this note to “{_note(row)}”."
                )
            row.setdefault(ask.field, None)
            row.pop("note", None)
            row |= {"note": note} if note else {}
            if len(case.order) > 1:
                row.pop("order", None)
                row |= {"order": list(case.order)} if note else {}

        self._change(case, ask, change)

    def _change(self, case: _Case, ask: Ask, change: Callable[[dict[str, Any]], None]) -> None:
        self._check()
        blank = self._blank_row(case, ask)
        with labels_file.changing(self.path) as rows:
            if (row := _by_key(rows).get(_key(blank))) is None:
                rows.append(row := dict(blank))
            change(row)
            is_kept = not (ask.is_blank(row) and row.keys() <= {*blank, ask.field})
            # Any earlier copy of the row goes too, or it would be a second vote.
            rows[:] = [r for r in rows if _key(r) != _key(blank) or (r is row and is_kept)]
        self._rows = _by_key(rows)

    def _blank_row(self, case: _Case, ask: Ask) -> dict[str, Any]:
        facts = (self.task.name, case.id, case.turn, self.rater)
        columns = _MODELS[1:] if ask.field == "winner" else _MODELS[:1]
        return {
            "format": FORMAT,
            **dict(zip(_IDENTITY, facts, strict=True)),
            **dict(zip(columns, ask.models, strict=False)),
            "seed": self._seed,
        }

    def _row(self, case: _Case, ask: Ask) -> Mapping[str, Any]:
        return self._rows.get(_key(self._blank_row(case, ask)), {})

    def _values(self, case: _Case) -> list[Any]:
        return [ask.value_in(self._row(case, ask)) for ask in case.asks]


def _key(row: Mapping[str, Any]) -> _Key:
    return *(normal_id(row.get(name)) for name in _IDENTITY), _models(row)


def _models(row: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(str(row[name]) for name in _MODELS if row.get(name) is not None)


def _by_key(rows: labels_file.Rows) -> dict[_Key, dict[str, Any]]:
    return {_key(row): row for row in rows}


def _note(row: Mapping[str, Any]) -> str:
    return str(row.get("note") or "")


def _cases_to_label(judgments: Sequence[Judgment], asker: Asker, seed: int) -> list[Judgment]:
    judged = [j for j in judgments if j.status != "missing" and j.item and j.item.questions]
    if not judged:
        raise InputError("this run has no judged case with its question and answers.")
    if not asker.needs_pairs:
        return judged
    if not (pairs := list(_in_pairs(judged, seed))):
        raise InputError(
            "this judge's scores have no lowest or highest value, so a person cannot give one. "
            "Run it on two answers to each question. `label` then asks which of them is better."
        )
    return pairs


def _in_pairs(judgments: Sequence[Judgment], seed: int) -> Iterator[Judgment]:
    """Each question's answers, paired at random. The higher score wins."""
    by_question: dict[tuple[str, int], list[Judgment]] = {}
    for judgment in judgments:
        by_question.setdefault((judgment.id, judgment.turn), []).append(judgment)
    for question, same in by_question.items():
        models = sorted({model for judgment in same for model in judgment.models})
        scores = {model: score for judgment in same for model, score in judgment.scores.items()}
        random = Random(ascii((seed, question)))
        while len(models) > 1 and (item := same[0].item):
            pair = tuple(sorted(random.sample(models, 2)))
            models = [model for model in models if model not in pair]
            winner = max(pair, key=scores.__getitem__) if scores.keys() >= set(pair) else None
            yield replace(same[0], models=pair, item=item.seen_with(pair), scores={}, winner=winner)


def _labelled_first(order: Sequence[Judgment], rows: labels_file.Rows) -> list[Judgment]:
    """The order depends on the verdicts, so it changes if a run is resumed. These cases stay."""
    places: dict[tuple[str, str], list[int]] = {}
    for place, case in enumerate(order):
        places.setdefault((normal_id(case.id), normal_id(case.turn)), []).append(place)
    first = []
    for row in rows:
        same = places.get((normal_id(row.get("id")), normal_id(row.get("turn"))), ())
        models = _models(row)
        own = [place for place in same if models.issubset(order[place].models)]
        first += own if len(own) == 1 else []  # a baseline's score belongs to several cases
    return [order[place] for place in dict.fromkeys([*first, *range(len(order))])]


def _case(judgment: Judgment, asker: Asker, seed: int) -> _Case:
    random, item = Random(ascii((seed, judgment.id, judgment.turn, judgment.models))), judgment.item
    assert item
    random.random()  # as in earlier releases, so that a note's "answer 1" is still answer 1
    order = tuple(random.sample(judgment.models, len(judgment.models)))
    asks = list(asker.asks(item, judgment.turn, order))
    return _Case(judgment.id, judgment.turn, item, order, asks)


def _asked(ask: Ask, order: Sequence[str]) -> dict[str, Any]:
    return {
        "title": ask.title,
        "options": list(zip(ask.keys, ask.texts, strict=False)),
        "numbers": ask.values if ask.takes_numbers else None,
        "scale": ask.scale,
        "about": [order.index(model) for model in ask.models],
    }


def _plain_texts(case: _Case) -> dict[str, Any]:
    """For programs that use the server without its page."""
    item, turn = case.item, case.turn
    values = ((n, item.fields.get(n)) for n in ("caption", "context", "evidence", "rubric"))
    return {
        "questions": item.questions[:turn],
        "answers": [item.transcript(model, turn).answers_with_calls for model in case.order],
        "references": item.references[:turn],
        "history": item.fields.get("history") or [],
        "fields": [
            (name, "\n".join(map(str, value)) if isinstance(value, list) else str(value))
            for name, value in values
            if value
        ],
    }

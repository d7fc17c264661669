"""Items from rows that bring their own answers and labels, in the shape that a task describes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from judgebench.data import sharing
from judgebench.data.chats import is_chat
from judgebench.data.columns import Columns
from judgebench.data.entry_reader import EntryReader
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.places import Places
from judgebench.data.task_data import TaskData
from judgebench.errors import InputError, counted, listed
from judgebench.records.cases import TIE, Item
from judgebench.records.cells import as_number
from judgebench.records.label_values import Polarity, class_in, expected_class
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import NAMES, Row, column_name, is_empty, normal_id
from judgebench.records.rubrics import classes_of
from judgebench.store import ById
from judgebench.task.usage import Usage, usage_of_expression


class CaseReader:
    def __init__(self, task: TaskData, left_out: set[str], parts: dict[str, str]) -> None:
        """It fills `left_out` with the ids that fail `--where`, and `parts` with each id's part."""
        self._left_out, self._parts = left_out, parts
        cases = task.spec.cases
        assert cases
        self._task, self._spec, self._items = task, cases, ById(Item, task.store)
        self._classes = tuple(classes_of(task.spec.classes))
        self._reader = EntryReader(
            Columns("answers", {}), KeptColumns(Usage()), spec=task.spec.answers
        )
        self._also_read = {"category", "image"}
        if task.usage.uses("context") and "context" not in cases.fields:
            self._also_read.update(NAMES["context"])
        written: dict[tuple[str, ...], str] = {
            **{(name,): text for name in _EXPRESSIONS if (text := getattr(cases, name))},
            **{("each", name): text for name, text in cases.each.items()},
            **{("fields", name): text for name, text in cases.fields.items()},
        }
        self._expressions = {
            at: task.expression(text, "cases", *at) for at, text in written.items()
        }
        used = (usage_of_expression(text).variables for text in written.values())
        self._columns = {"label", "id"}.union(*used)

    def items(self) -> ById[Item]:
        """The parts take turns."""
        parts = self._spec.source
        sources = parts if isinstance(parts, dict) else {"": str(parts)}
        ids = [self._read_part(part, source) for part, source in sources.items()]
        self._check_labelled()
        if len(ids) == 1:
            return self._items
        in_turn = ById(Item, self._task.store)
        for id_ in filter(None, chain(*zip_longest(*ids))):
            in_turn[id_] = self._items[id_]
        return in_turn

    def _read_part(self, part: str, source: str) -> list[str]:
        """Returns the ids that are new."""
        ids, number = [], 0
        for row_number, row in enumerate(self._task.files.rows(source, self._columns), 1):
            cells = {column_name(column): cell for column, cell in row.data.items()} | row.data
            given = {**cells, "row": row.data, "row_number": row_number, "part": part}
            for variables in self._looped(row, given):
                number += 1
                id_ = self._value(row, variables, "id")
                id_ = f"{part}-{number}".removeprefix("-") if is_empty(id_) else normal_id(id_)
                if not self._is_kept(id_, row, variables):
                    self._left_out.add(id_)
                    continue
                known = self._items.get(id_)
                if part and not known:
                    self._parts[id_] = part
                self._items[id_] = self._with_case(known, id_, row, variables)
                ids += [] if known else [id_]
        return ids

    def _is_kept(self, id_: str, row: Row, variables: dict[str, Any]) -> bool:
        if not (where := self._task.where):
            return True
        named = where.names & self._spec.fields.keys()
        made = {name: self._value(row, variables, "fields", name) for name in named}
        return where.keeps(where.cells({"id": id_, **variables, **made}), row.where)

    def _check_labelled(self) -> None:
        bare, has_labels = Places(), False
        for item in self._items.values() if self._spec.label or self._spec.score else ():
            for labels in (item.cases or {}).values():
                has_labels |= bool(labels)
                if not labels:
                    bare.add(item.where)
        if bare and not has_labels:
            where = next(iter(self._items.values())).where
            raise InputError(f"{where}: no row has a label, so there is nothing to test against.")
        if bare:
            self._task.reporter.warn(
                f"{counted(len(bare), 'case')} with no label will not count: {bare.listed(3)}"
            )

    def _looped(
        self, row: Row, variables: dict[str, Any], depth: int = 0
    ) -> Iterator[dict[str, Any]]:
        if depth == len(self._spec.each):
            yield variables
            return
        name = list(self._spec.each)[depth]
        values = self._value(row, variables, "each", name)
        if isinstance(values, str) or not hasattr(values, "__iter__"):
            raise InputError(f"{row.where}: cases.each.{name} is {values!r:.60}, and not a list.")
        for value in values:
            yield from self._looped(row, {**variables, name: value}, depth + 1)

    def _with_case(self, known: Item | None, id_: str, row: Row, variables: dict[str, Any]) -> Item:
        def value(*field: str) -> Any:
            return self._value(row, variables, *field)

        # The expressions give a row of an answers file for each model.
        asked = {k: cell for k, cell in row.data.items() if column_name(k) in self._also_read}
        asked["question"] = value("question")
        entries = {
            model: self._reader.entry(row._replace(data={**asked, "answer": answer}))
            for model, answer in _by_model(value("answers"), row).items()
        }
        new = sharing.shared_item(id_, entries)
        if not all(map(str.strip, new.questions)):
            raise InputError(f"{row.where}: the question is empty.")
        turn = len(new.questions)
        if any(
            x.questions != new.questions or len(x.answers or ()) != turn for x in entries.values()
        ):
            raise InputError(
                f"{row.where}: each model needs one answer to each turn of one question."
            )
        if reference := _text(value("reference"), row):
            new.references = (*[""] * (turn - 1), reference)
        item = sharing.merged(known, new)
        own = {name: value("fields", name) for name in self._spec.fields}
        if not known:
            replaced = ["context"] if own.get("evidence") else []
            item.fields = {k: v for k, v in item.fields.items() if k not in replaced} | own
        polarity = None
        if column := self._task.spec.expected:
            as_in_row = replace(item, fields={**item.fields, **own}, where=row.where)
            passing = expected_class(as_in_row, column, self._classes)
            if passing != expected_class(item, column, self._classes):
                raise InputError(f"{row.where}: id {id_} expects another class at {item.where}.")
            polarity = Polarity(passing.path)
        assert item.cases is not None
        # Rows that show one pair in both orders are one case.
        same = (case for case in item.cases if case[0] == turn and set(case[1]) == set(entries))
        case = next(same, (turn, tuple(entries)))
        item.cases[case] = (
            *item.cases.get(case, ()),
            *self._label(value("label"), case[1], row, polarity),
            *_score(value("score"), case[1], row),
        )
        return item

    def _label(
        self, said: Any, models: Sequence[str], row: Row, polarity: Polarity | None
    ) -> Iterator[Outcome]:
        if is_empty(said):
            return
        if len(models) > 1:
            if (winner := normal_id(said)) not in (*models, TIE):
                raise InputError(
                    f"{row.where}: the label must be {TIE} or one of {listed(models)}, "
                    f"not {said!r:.60}."
                )
            yield Outcome.best(winner)
        elif self._classes:
            path = class_in(said, self._classes, f"{row.where}: the label", polarity)
            if not isinstance(path, str):
                raise InputError(f"{row.where}: the label {said!r} could be {path}. Write one.")
            yield Outcome("class", path)
        else:
            yield Outcome("class", str(said))

    def _value(self, row: Row, variables: dict[str, Any], *field: str) -> Any:
        expression = self._expressions.get(field)
        return expression(variables, row.where) if expression else None


_EXPRESSIONS = ("id", "question", "answers", "reference", "label", "score")


def _by_model(value: Any, row: Row) -> dict[str, Any]:
    if isinstance(value, list | tuple) and not is_chat(value):
        value = {str(number): text for number, text in enumerate(value, 1)}
    by_model = value if isinstance(value, Mapping) else {"answer": value}
    if not by_model or TIE in by_model:
        raise InputError(f"{row.where}: this row needs an answer, from a model not named {TIE}.")
    return {normal_id(model): answer for model, answer in by_model.items()}


def _score(said: Any, models: Sequence[str], row: Row) -> Iterator[Outcome]:
    if isinstance(said, Mapping):
        for name, value in said.items():
            yield Outcome("score", _number(value, row), models[-1], criterion=name)
    elif not is_empty(said):
        yield Outcome("score", _number(said, row), models[-1])


def _text(value: Any, row: Row) -> str:
    if value is not None and not isinstance(value, str | int | float):
        raise InputError(f"{row.where}: a text is needed where this row has {value!r:.60}.")
    return "" if value is None else str(value)


def _number(value: Any, row: Row) -> float:
    if (number := as_number(value)) is not None:
        return float(number)
    raise InputError(f"{row.where}: the score must be a number, not {value!r:.60}.")

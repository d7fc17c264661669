"""Join questions, context, references and answers into items. Ids decide, never line order.

Every file is first read into a store. The items are then put together one at a time, so that no
step needs all the texts in memory.
"""

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.data import sharing
from judgebench.data.answer_file import AnswerFile
from judgebench.data.columns import Columns
from judgebench.data.entries import Entry, Places
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.own_cases import CaseReader
from judgebench.data.question_rules import QuestionRules
from judgebench.data.source_reader import SourceReader
from judgebench.data.store import ById, Store
from judgebench.data.supplied import Supplied
from judgebench.data.task_files import TaskFiles
from judgebench.data.visible import Thinking
from judgebench.data.votes import voted_items
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.rows import find_column, normal_id
from judgebench.task.spec import Join, Questions, TaskSpec
from judgebench.task.usage import usage_of
from judgebench.task.yaml_file import Document


@dataclass
class ItemLoader:
    spec: TaskSpec
    document: Document
    files: TaskFiles
    formats: Sequence[Format]
    as_written: TaskSpec | None = None
    """The task before the user's changes, if those gave it other questions."""
    explains: bool = True
    """Whether to say how each file was read. A task's sample needs none of that."""
    samples: int | None = None
    only_answered: bool = False
    """Whether to leave out the task's questions that no row answers."""

    def __post_init__(self) -> None:
        self.reporter = self.files.reporter
        self.store, self.thinking = Store(), Thinking()
        self.lines: dict[tuple[str, str], int] = {}
        """With `only_answered`, the row of each answer, by its name and id."""
        self._usage, kept = usage_of(self.spec), self.files.kept
        self._kept = KeptColumns(self._usage | kept.usage, kept.has_plugin)
        self._overruled: set[str] = set()
        self._has_references = bool(self.spec.references)
        self._question_reader: SourceReader | None = None
        self._questions: Mapping[str, Item] = {}
        self._left_out: set[str] = set()
        self._answers: list[AnswerFile] = []
        self._first_answers = ChainMap[str, Entry]()

    @property
    def names(self) -> dict[str, list[str]]:
        """By model, the names that its answers have in the items."""
        return {file.model: file.names for file in self._answers}

    def load(
        self,
        answers: Mapping[str, str],
        limit: int | None = None,
        ids: Sequence[object] | None = None,
        allow_missing: bool = False,
        published: Mapping[str, str] | None = None,
    ) -> Iterator[Item]:
        """The chosen questions in file order, with the answers of each model in `answers`.

        The files are read at once. Gaps in them are refused when the last item has been taken.
        Those in `published` come with the task, so the user's column names do not apply to them.
        """
        self._questions = self._own_items()
        for item in self._questions.values() if self.spec.cases else ():
            for model, texts in item.answers.items():
                self.thinking.note(model, texts)
        # With no questions of the task's, the order in which files are given must change nothing.
        for model, source in answers.items() if self.spec.questions else sorted(answers.items()):
            self._read_answers(model, source)
        known = self._questions or self._first_answers
        order: Collection[str] = self._first_answers if self.only_answered and answers else known
        if self._left_out:
            order = [id_ for id_ in order if id_ not in self._left_out]
        wanted = None if ids is None else set(map(normal_id, ids))
        if wanted and (unknown := sorted(wanted.difference(order))):
            raise InputError(f"there is no question with the id {listed(unknown)}.")
        sources = (
            self.spec,
            self.as_written,
            self.files,
            self._kept,
            self.formats,
            published or {},
        )
        supplied = Supplied(*sources, known, self.store, self.thinking)
        return self._items(order, wanted, limit, supplied, allow_missing)

    def _items(
        self,
        order: Collection[str],
        wanted: set[str] | None,
        limit: int | None,
        supplied: Supplied,
        allow_missing: bool,
    ) -> Iterator[Item]:
        joins = self.spec.questions.join if self.spec.questions else ()
        indexes = [(join, self._index_of(join)) for join in joins]
        expected = {name: file.reader.source for file in self._answers for name in file.names}
        expected |= supplied.sources
        gaps = {name: Places() for name in expected}
        taken = 0
        has_questions = bool(self._questions)
        for position, id_ in enumerate(self.reporter.counted("Joining", order, "questions")):
            is_taken = taken != limit and (wanted is None or id_ in wanted)
            if has_questions:
                item = self._questions[id_]
                for join, index in indexes if is_taken else ():
                    item.fields = {**_joined_row(item, join, index), **item.fields}
                self._add_answers(item)
            else:
                item = self._from_answers(id_)
            item.position = position
            supplied.add_to(item)
            self._has_references |= bool(item.references)
            if not is_taken:  # it was only checked
                continue
            taken += 1
            item.questions = item.questions[: self.spec.turns]
            if self.spec.answers.whole_conversation:
                item.first_turn = len(item.questions)
            for name, source in expected.items():
                if len(item.answers.get(name, ())) < len(item.questions):
                    gaps[name].add(self._gap(item, name, source))
            yield item
        self._report()
        supplied.report()
        for name, own in gaps.items():
            self._report_gaps(name, own, allow_missing)

    def _report_gaps(self, name: str, gaps: Places, allow_missing: bool) -> None:
        remedy = "Add the answers"
        if (baseline := self.spec.baseline) and baseline.source and baseline.name == name:
            remedy = (
                "Give the baseline's answers to these questions with --set baseline.source=FILE"
            )
        if not allow_missing:
            gaps.refuse(f"{remedy}, or pass --allow-missing to count them as missing.")
        if gaps:
            self.reporter.warn(f"{counted(len(gaps), 'answer')} missing. {gaps.listed(3, '; ')}")

    def _own_items(self) -> Mapping[str, Item]:
        if cases := self.spec.cases:
            if not cases.source:
                raise InputError(f"{self.spec.name} has no published data. Name yours with --data.")
            if cases.answers:
                return CaseReader(self.spec, self.document, self.files, self.store).items()
            return voted_items(str(cases.source), self.files, self.formats, self.store)
        return self._read_questions(self.spec.questions) if self.spec.questions else {}

    def _read_questions(self, given: Questions) -> ById[Item]:
        names = Columns("questions", given.columns, self._usage.columns, self.document)
        reader = self._question_reader = SourceReader(given.source, names, self.files, self._kept)
        rules = QuestionRules(given, self.document, self.files.content)
        items = ById(Item, self.store)
        for id_, entry in reader.identified({}):
            item = sharing.question_item(id_, _with_question(entry, reader))
            rules.add_fields(item)
            if not rules.keeps(item):
                self._left_out.add(id_)
            items[id_] = item
        if self._left_out:
            summary = rules.summary(self.spec.name, len(items) - len(self._left_out), len(items))
            if self.explains:
                self.reporter.say(summary)
        return items

    def _read_answers(self, model: str, source: str) -> None:
        given = self.spec.answers
        names = Columns("answers", given.columns, self._usage.columns, self.document)
        how = (self.formats, given.whole_conversation, self.samples)
        reader = SourceReader(source, names, self.files, self._kept, *how)
        file, first = AnswerFile(model, reader, self.store), self._first_answers
        if questions := self.spec.questions:
            hint = (not self.as_written and questions.hint) or "Is this its file?"
            advice = f"The task {self.spec.name} has no such question. {hint}"
            rows = file.to_questions(self._questions, questions, advice)
        else:
            rows = reader.identified(first if self._answers else {})
        for id_, entry in rows:
            if not questions and entry.sample == 1 and id_ not in first:
                _with_question(entry, reader)
            file.add(id_, entry)
            self.thinking.note(model, entry.answers or ())
        self._answers.append(file)
        first.maps.insert(0, file.tables[0])  # type: ignore[arg-type]

    def _from_answers(self, id_: str) -> Item:
        """From answers files that carry their own questions."""
        entries: dict[str, Entry] = {}
        asked = None
        for file in self._answers:
            for name, entry in file.entries(id_):
                asked = asked or Item(id_, entry.questions or (), where=entry.where)
                file.check(name, entry, asked, exactly=True)
                entries[name] = self._noted(name, id_, entry)
        return sharing.shared_item(id_, entries, self._usage.per_answer)

    def _add_answers(self, item: Item) -> None:
        entries: dict[str, Entry] = {}
        for file in self._answers:
            for name, entry in file.entries(item.id):
                file.check(name, entry, item, exactly=False)
                entries[name] = self._noted(name, item.id, entry)
        per_answer, takes_references = self._usage.per_answer, not self.spec.references
        self._overruled |= sharing.add_answers(item, entries, per_answer, takes_references)

    def _noted(self, name: str, id_: str, entry: Entry) -> Entry:
        if self.only_answered:
            self.lines[name, id_] = entry.line
        return entry

    def _report(self) -> None:
        questions, sources = self._question_reader, [file.reader.source for file in self._answers]
        if (
            questions
            and not questions.source.startswith("asset:")
            and questions.source not in sources
        ):
            if self.explains and self.as_written:
                questions.report(self.spec)
            self._mention_unused_answers(questions)
        for file in self._answers:
            if not questions:
                file.reworded.refuse("One id must mean one question in all files.")
            if self.explains:
                is_same = questions and questions.source == file.reader.source
                file.reader.report(self.spec, self._overruled, questions if is_same else None)
            for warning in file.warnings():
                self.reporter.warn(warning)

    def _mention_unused_answers(self, questions: SourceReader) -> None:
        assert self.spec.questions
        is_settled = self._has_references or "reference" in self.spec.questions.columns
        is_settled |= "answer" in self._usage.columns or not self._usage.uses("reference")
        if not is_settled and (column := find_column(questions.other_columns, "answer")):
            self.reporter.warn(
                f"{questions.source}: the column {column!r} is not used. If it holds the right "
                f"answers, add --set questions.columns.reference={column}"
            )

    def _index_of(self, join: Join) -> dict[str, dict[str, Any]]:
        rows = self.files.rows(join.source, [join.on])
        return {normal_id(row.require(join.on)): self._kept.in_row(row.data) for row in rows}

    def _gap(self, item: Item, name: str, source: str) -> str:
        turns, why = len(item.answers.get(name, ())), f"asked at {item.where}"
        part = f"turn {turns + 1} of " if turns else ""
        for file in (file for file in self._answers if name in file.names):
            why = file.placeholders.get((name, item.id), why)
            part += f"answer {file.names.index(name) + 1} of " if len(file.names) > 1 else ""
        return f"{source}: {part}id {item.id} is missing ({why})"


def _with_question(entry: Entry, reader: SourceReader) -> Entry:
    if entry.questions is None:
        raise reader.missing(entry, "question")
    asked = entry.questions[entry.first_turn - 1 :]
    if not asked or not (all(map(str.strip, asked)) or (entry.turns and entry.fields.get("image"))):
        raise InputError(f"{entry.where}: the field 'question' is empty.")
    return entry


def _joined_row(item: Item, join: Join, index: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    key = item.id if join.on == "id" else normal_id(item.fields.get(join.on))
    if key not in index:
        raise InputError(f"{item.where}: {join.source} has no row whose {join.on} is {key}.")
    return index[key]

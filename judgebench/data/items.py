"""Join questions, context, references and answers into items. Ids decide, never line order.

Every file is first read into a store. The items are then put together one at a time, so that no
step needs all the texts in memory.
"""

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.data import columns, sharing
from judgebench.data.answer_file import AnswerFile
from judgebench.data.columns import Columns
from judgebench.data.entries import Entry
from judgebench.data.own_cases import CaseReader
from judgebench.data.question_rules import QuestionRules
from judgebench.data.source_reader import SourceReader, refuse
from judgebench.data.store import ById, Store
from judgebench.data.supplied import Supplied
from judgebench.data.task_files import TaskFiles
from judgebench.data.visible import Thinking
from judgebench.data.votes import voted_items
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.rows import normal_id
from judgebench.task.spec import Join, Questions, TaskSpec
from judgebench.task.usage import named_fields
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
        self._named = named_fields(self.spec)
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
        self._questions = self._own_items(answers.values())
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
        sources = (self.spec, self.as_written, self.files, self.formats, published or {})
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
        gaps: dict[str, list[str]] = {name: [] for name in expected}
        taken = 0
        join_answers = self._with_answers if self._questions else self._from_answers
        for position, id_ in enumerate(self.reporter.counted("Joining", order, "questions")):
            item = join_answers(id_)
            item.position = position
            supplied.add_to(item)
            if taken == limit or (wanted is not None and id_ not in wanted):
                continue
            taken += 1
            for join, index in indexes:
                item.fields = {**_joined_row(item, join, index), **item.fields}
            item.questions = item.questions[: self.spec.turns]
            if self.spec.answers.whole_conversation:
                item.first_turn = len(item.questions)
            for name, source in expected.items():
                if len(item.answers.get(name, ())) < len(item.questions):
                    gaps[name].append(self._gap(item, name, source))
            yield item
        self._report()
        supplied.report()
        for name, own in gaps.items():
            if own and not allow_missing:
                refuse(
                    own, f"{self._remedy(name)}, or pass --allow-missing to count them as missing."
                )
            if own:
                self.reporter.warn(f"{counted(len(own), 'answer')} missing. {listed(own, 3, '; ')}")

    def _remedy(self, name: str) -> str:
        if (baseline := self.spec.baseline) and baseline.source and baseline.name == name:
            return "Give the baseline's answers to these questions with --set baseline.source=FILE"
        return "Add the answers"

    def _own_items(self, answer_files: Collection[str]) -> Mapping[str, Item]:
        if cases := self.spec.cases:
            if not cases.source:
                raise InputError(f"{self.spec.name} has no published data. Name yours with --data.")
            if cases.answers:
                return CaseReader(self.spec, self.document, self.files).items()
            return voted_items(str(cases.source), self.files, self.formats)
        return (
            self._read_questions(self.spec.questions, answer_files) if self.spec.questions else {}
        )

    def _read_questions(self, given: Questions, answer_files: Collection[str]) -> ById[Item]:
        names = Columns(columns.QUESTION_COLUMNS, given.columns, "questions.columns", self._named)
        reader = self._question_reader = SourceReader(given.source, names, self.files)
        rules = QuestionRules(given, self.document, self.files.content)
        items, has_references = ById(Item, self.store), bool(self.spec.references)
        for id_, entry in reader.identified({}):
            item = sharing.question_item(id_, _with_question(entry, reader))
            rules.add_fields(item)
            if not rules.keeps(item):
                self._left_out.add(id_)
            has_references |= bool(item.references)
            items[id_] = item
        if reader.source not in answer_files and not reader.source.startswith("asset:"):
            if self.explains and self.as_written:
                reader.report()
            if "answer" in reader.columns and not has_references:
                self.reporter.warn(
                    f"{reader.source}: the column 'answer' is not used. If it holds the right "
                    "answers, add --set questions.columns.reference=answer"
                )
        if self._left_out:
            summary = rules.summary(self.spec.name, len(items) - len(self._left_out), len(items))
            if self.explains:
                self.reporter.say(summary)
        return items

    def _read_answers(self, model: str, source: str) -> None:
        given = self.spec.answers
        names = Columns(columns.ANSWER_COLUMNS, given.columns, "answers.columns", self._named)
        is_whole = given.whole_conversation
        reader = SourceReader(source, names, self.files, self.formats, is_whole, self.samples)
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
        return sharing.shared_item(id_, entries)

    def _with_answers(self, id_: str) -> Item:
        item = self._questions[id_]
        for file in self._answers:
            for name, entry in file.entries(id_):
                file.check(name, self._noted(name, id_, entry), item, exactly=False)
                is_own = bool(entry.references) and not (item.references or self.spec.references)
                file.gives_references |= is_own
                sharing.add_answer(item, name, entry, self._named, is_own)
        if self._answers:
            sharing.share_references(item)
        return item

    def _noted(self, name: str, id_: str, entry: Entry) -> Entry:
        if self.only_answered:
            self.lines[name, id_] = entry.line
        return entry

    def _report(self) -> None:
        questions = self._question_reader
        for file in self._answers:
            if file.reworded and not questions:
                refuse(file.reworded, "One id must mean one question in all files.")
            if self.explains and questions and file.reader.source == questions.source:
                file.reader.report(used=questions.columns_read)
            elif self.explains:
                file.reader.report(
                    ("reference",) if questions and not file.gives_references else ()
                )
            for warning in file.warnings():
                self.reporter.warn(warning)

    def _index_of(self, join: Join) -> dict[str, dict[str, Any]]:
        rows = self.files.rows(join.source, [join.on])
        return {normal_id(row.require(join.on)): row.data for row in rows}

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

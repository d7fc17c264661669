"""One model's answers: stored by id as they are read, and checked against their questions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from judgebench.data.entries import Entry, Places
from judgebench.data.source_reader import SourceReader, same_question
from judgebench.data.store import ById, Store
from judgebench.errors import InputError, counted
from judgebench.records.cases import Item
from judgebench.records.samples import sample_name
from judgebench.records.transcripts import answer_with_calls
from judgebench.task.spec import Questions

# What FastChat and VLMEvalKit write where a call failed.
_PLACEHOLDER = re.compile(r"\s*(\$ERROR\$\s*\Z|Failed to obtain answer via API)")


@dataclass
class AnswerFile:
    model: str
    reader: SourceReader
    store: Store
    reworded: Places = field(default_factory=Places)
    empty: Places = field(default_factory=Places)
    placeholders: dict[tuple[str, str], str] = field(default_factory=dict)
    """By the answer's name and id, what stands in its place."""

    def __post_init__(self) -> None:
        self.tables = [ById(Entry, self.store) for _ in range(self.reader.samples or 1)]
        self.names = [self.model]
        """A file with one answer to each question, such as a baseline's, keeps its plain name."""

    def add(self, id_: str, entry: Entry) -> None:
        if entry.sample == 2 and not self.tables[1]:
            self.names = [sample_name(self.model, n + 1) for n in range(len(self.tables))]
        self.tables[entry.sample - 1][id_] = entry

    def to_questions(
        self, questions: Mapping[str, Item], spec: Questions, advice: str
    ) -> Iterator[tuple[str, Entry]]:
        """Each row, with the id that its question has."""
        prefix, unknown = spec.id_prefix, Places()
        for given, entry in self.reader.identified(questions):
            forms = (given, prefix + given, given.removeprefix(prefix))
            if (id_ := next(filter(questions.__contains__, forms), None)) is None:
                asked = "its question" if entry.id is None else f"id {given}"
                unknown.add(f"{entry.where}: {asked} is unknown")
            elif id_ in (table := self.tables[entry.sample - 1]):
                raise InputError(
                    f"{entry.where}: id {given} is a duplicate of line {table[id_].line}, since "
                    f"an id is the same with and without {prefix!r}. Keep one row for each id."
                )
            else:
                yield id_, entry
        unknown.refuse(advice)

    def entries(self, id_: str) -> list[tuple[str, Entry]]:
        """Its answers to one question, each with its name."""
        named = zip(self.names, self.tables, strict=False)
        return [(name, entry) for name, table in named if (entry := table.get(id_))]

    def check(self, name: str, entry: Entry, item: Item, exactly: bool) -> None:
        """Fit the entry to its question, and note what is wrong with it."""
        if not self._fits(item, entry, exactly):
            self.reworded.add(
                f"{entry.where}: id {item.id} has another question than at {item.where}"
            )
            if exactly:
                return
        turns = entry.answers or ()
        if len(turns) > len(item.questions):
            raise InputError(
                f"{entry.where}: the field 'answer' lists {len(turns)} texts, but the question has "
                f"{counted(len(item.questions), 'turn')}. If they are one model's, add --samples "
                f"{len(turns)}. Or put each model's answers in a file of its own, or pick one with "
                "--set answers.columns.answer=COLUMN.0"
            )
        for number, text in enumerate(turns):
            if _PLACEHOLDER.match(text):
                entry.answers = turns[:number]
                self.placeholders[name, item.id] = f"{entry.where} has only {text.strip()[:40]!r}"
                break
        said = map(answer_with_calls, entry.turns) if entry.turns else entry.answers or ()
        if entry.answers and not all(map(str.strip, said)):
            self.empty.add(entry.where)
        if self.reader.whole_conversations and entry.turns and entry.answers:
            before = len(item.questions) - 1  # the log has all of the question's turns in one
            entry.turns = ((),) * before + entry.turns
            entry.answers = ("",) * before + entry.answers

    def warnings(self) -> Iterator[str]:
        if self.reworded:
            yield f"{self.reworded.listed(2, '; ')}. Are these answers to this task?"
        if empty := self.empty:
            yield f"{counted(len(empty), 'empty answer')}, graded as empty: {empty.listed(3)}"

    def _fits(self, item: Item, entry: Entry, exactly: bool) -> bool:
        """Whether the row answers this question. A log may hold the exchanges before it too."""
        if self.reader.whole_conversations and entry.turns:
            return True  # a simulated user says something else in every run
        if not exactly and len(entry.turns) > len(item.questions):
            entry.keep_last_turns(len(item.questions))
        return entry.questions is None or same_question(item.questions, entry.questions, exactly)

"""One model's answers, checked against their questions."""

import re
from collections.abc import Iterator

from judgebench.data.entries import Entry
from judgebench.data.places import Places
from judgebench.data.source_file import Known, SourceFile, same_question
from judgebench.data.task_data import TaskData
from judgebench.errors import InputError, counted
from judgebench.records.cases import Item
from judgebench.records.samples import sample_name

# What FastChat and VLMEvalKit write where a call failed.
_PLACEHOLDER = re.compile(
    r"\s*((\$ERROR\$|redacted-by-litellm)\s*\Z|Failed to obtain answer( via API|:))"
)


class AnswerFile(SourceFile):
    def __init__(
        self, task: TaskData, model: str, source: str, samples: int | None, known: Known, hint: str
    ) -> None:
        """`hint` is for a user whose answers are to other questions than the task's."""
        super().__init__(task, "answers", source, task.spec.answers.columns, samples)
        self.model, self._hint = model, hint
        self._reworded, self._empty, self._unplaced = Places(), Places(), Places()
        self.why_missing: dict[tuple[str, str], str] = {}
        """By id and name, the place of each row that has no answer, and the reason."""
        self.read(known, model)
        self.names = [model]
        """With several answers to a question, each has a name of its own."""
        if self.tables[1:] and self.tables[1]:
            self.names = [sample_name(model, n + 1) for n in range(len(self.tables))]

    def _identified(self, known: Known) -> Iterator[tuple[str, Entry]]:
        """If the task has questions, each row must answer one. If not, it must hold its own."""
        spec, unknown = self._task.spec, Places()
        for given, entry in super()._identified(known):
            if not spec.questions:
                if not entry.missing and (given not in known or known[given].missing):
                    self._check_question(entry)
                yield given, entry
                continue
            prefix = spec.questions.id_prefix
            forms = (given, prefix + given, given.removeprefix(prefix))
            if id_ := next(filter(known.__contains__, forms), None):
                yield id_, entry
            elif entry.missing and entry.id is None:
                self._unplaced.add(f"{entry.where} ({entry.missing})")
            else:
                text = "".join(entry.questions or ())[:60]
                asked = f"its question {text!r}" if entry.id is None else f"id {given}"
                unknown.add(f"{entry.where}: {asked} is unknown")
        unknown.refuse(f"The task {spec.name} has no such question. {self._hint}")

    def entries(self, id_: str) -> list[tuple[str, Entry]]:
        """Its answers to one question, each with its name."""
        named = zip(self.names, self.tables, strict=False)
        entries = [(name, entry) for name, table in named if (entry := table.get(id_))]
        self.why_missing |= {(id_, n): f"{x.where}: {x.missing}" for n, x in entries if x.missing}
        return entries

    def fit(self, name: str, entry: Entry, item: Item) -> None:
        """Fit the entry to its question's turns, and note what is wrong with it."""
        if entry.missing:
            return
        size, exactly = len(item.questions), not self._task.spec.questions
        # A simulated user says something else in every run, so such logs are not compared.
        is_whole_log = self._task.spec.answers.whole_conversation and entry.turns
        if not (is_whole_log or exactly) and len(entry.turns) > size:
            entry.keep_last_turns(size)
        if not (is_whole_log or same_question(item.questions, entry.questions or (), exactly)):
            self._reworded.add(
                f"{entry.where}: id {item.id} has another question than at {item.where}"
            )
            if exactly:
                return
        turns = entry.answers or ()
        if len(turns) > size:
            raise InputError(
                f"{entry.where}: the field 'answer' lists {len(turns)} texts, but the question has "
                f"{counted(size, 'turn')}. If they are one model's, add --samples {len(turns)}. "
                "Or put each model's answers in a file of its own, or pick one with "
                "--set answers.columns.answer=COLUMN.0"
            )
        for number, text in enumerate(turns):
            if not self._is_literal and _PLACEHOLDER.match(text):
                entry.answers = turns[:number]
                self.why_missing[item.id, name] = f"{entry.where} has only {text.strip()[:40]!r}"
                break
        if not all(map(str.strip, entry.answers_with_calls)):
            self._empty.add(entry.where)
        if is_whole_log and entry.answers:  # the log has all of the question's turns in one
            entry.turns = ((),) * (size - 1) + entry.turns
            entry.answers = ("",) * (size - 1) + entry.answers

    def gap(self, name: str, item: Item) -> tuple[str, str | None]:
        """For an error about a missing answer: its sample number, and any reason."""
        which = f"answer {self.names.index(name) + 1} of " if len(self.names) > 1 else ""
        return which, self.why_missing.get((item.id, name))

    def report_problems(self) -> None:
        warn = self._task.reporter.warn
        if not self._task.spec.questions:
            self._reworded.refuse("One id must mean one question in all files.")
        if self._reworded:
            warn(f"{self._reworded.listed(2, '; ')}. Are these answers to this task?")
        if odd := self._unplaced:
            warn(f"{counted(len(odd), 'row')} with no answer fit no question: {odd.listed(3)}")
        if empty := self._empty:
            warn(f"{counted(len(empty), 'empty answer')}, graded as empty: {empty.listed(3)}")

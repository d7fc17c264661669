"""Join the references and answers that come with a task to the questions they were written for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from judgebench.data.columns import Columns
from judgebench.data.entries import Entry
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.source_reader import Known, SourceReader, same_question
from judgebench.data.store import ById, Store
from judgebench.data.task_files import TaskFiles
from judgebench.data.visible import Thinking
from judgebench.errors import InputError, JudgebenchError, listed
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.transcripts import Transcript, one_reference
from judgebench.task.spec import Source, TaskSpec


@dataclass
class _File:
    setting: str
    """The task's field that names it."""
    source: Source
    rows: ById[Entry] | None = None
    """It is read only once a question needs it."""
    was_matched: bool = False
    other_questions: list[str] = field(default_factory=list)


@dataclass
class Supplied:
    spec: TaskSpec
    as_written: TaskSpec | None
    """The task before the user's changes, if those gave it other questions."""
    files: TaskFiles
    kept: KeptColumns
    formats: Sequence[Format]
    published: Mapping[str, str]
    known: Known
    store: Store
    thinking: Thinking

    def __post_init__(self) -> None:
        references, baseline = self.spec.references, self.spec.baseline
        self._references = _File("references", references) if references else None
        self._answers: dict[str, _File] = {}
        if baseline and baseline.source:
            source = Source(source=baseline.source, columns=baseline.columns)
            self._answers[baseline.name] = _File("baseline", source)
        for model, name in self.published.items():
            self._answers[model] = _File("published", Source(source=name))

    @property
    def sources(self) -> dict[str, str]:
        """Of the baseline's answers and the published ones, by model."""
        return {model: file.source.source for model, file in self._answers.items()}

    def add_to(self, item: Item) -> None:
        if self._references and self._is_meant(item, self._references):
            self._add_references(item, self._row(item, self._references))
        for model, file in self._answers.items():
            if self._is_meant(item, file) and (entry := self._row(item, file, model)):
                item.answers[model] = entry.answers or ()
                if used := self.kept.usage.per_answer & entry.fields.keys():  # such as its length
                    own = {name: entry.fields[name] for name in sorted(used)}
                    item.transcripts[model] = Transcript(fields=own)

    def report(self) -> None:
        warn = self.files.reporter.warn
        for file in filter(None, (self._references, *self._answers.values())):
            if ids := file.other_questions:
                warn(
                    f"{self.spec.name} has other questions under the ids {listed(ids, 3)}, so its "
                    f"{file.setting} will not go with yours. --set {file.setting}.source=FILE "
                    "names your own."
                )
            if file.rows is not None and not file.was_matched:
                warn(f"No row of {file.source.source} ({file.setting}) belongs to these questions.")

    def _add_references(self, item: Item, entry: Entry | None) -> None:
        """They replace the question's own, also where the file has none."""
        item.references = turns = (entry and entry.answers) or ()
        item.fields = {k: v for k, v in item.fields.items() if k != "reference_texts"}
        if len(item.questions) == 1 < len(several := [text for text in turns if text.strip()]):
            item.references = (one_reference(several),)
            item.fields = {**item.fields, "reference_texts": several}

    def _is_meant(self, item: Item, file: _File) -> bool:
        """Whether the task's references or baseline were written for this question."""
        written = self.as_written
        if not (written and written.questions and self.spec.questions):
            return True
        is_kept = getattr(written, file.setting, None) == getattr(self.spec, file.setting, True)
        if not is_kept or written.questions.source == self.spec.questions.source:
            return True
        if self._own_questions is None and not (file.setting == "references" and item.references):
            raise InputError(
                f"the questions of {self.spec.name} cannot be read, so it is not known whether its "
                f"{file.setting} fit yours. Run `judgebench fetch {self.spec.name}`, or name your "
                f"own with --set {file.setting}.source=FILE"
            )
        if not (own := (self._own_questions or {}).get(item.id)):
            return file.setting != "references" or not item.references
        if not same_question(item.questions, own.questions or (), False):
            file.other_questions.append(item.id)
            return False
        return True

    @cached_property
    def _own_questions(self) -> ById[Entry] | None:
        """The questions that the task has when the user gives none."""
        questions = self.as_written and self.as_written.questions
        assert questions
        names = Columns("questions", questions.columns)
        reader, rows = (
            SourceReader(questions.source, names, self.files, self.kept),
            ById(Entry, self.store),
        )
        try:
            for id_, entry in reader.identified(self.known):
                rows[id_] = entry
            return rows
        except JudgebenchError:
            return None
        finally:
            self.files.checksums.pop(questions.source, None)  # it is in no judgment

    def _row(self, item: Item, file: _File, model: str = "") -> Entry | None:
        """A file may cover more questions than this run has."""
        if file.rows is None:
            names = Columns(file.setting, file.source.columns)
            reader = SourceReader(file.source.source, names, self.files, self.kept, self.formats)
            file.rows = ById(Entry, self.store)
            for id_, entry in reader.identified(self.known):
                file.rows[id_] = entry
                self.thinking.note(model, entry.answers or ())
        file.was_matched |= item.id in file.rows
        return file.rows.get(item.id)

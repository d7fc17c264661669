"""Join the references and answers that come with a task to the questions they were written for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from judgebench.data import sharing
from judgebench.data.entries import Entry
from judgebench.data.source_file import Known, SourceFile, same_question
from judgebench.data.task_data import TaskData
from judgebench.errors import InputError, JudgebenchError, listed
from judgebench.records.cases import Item
from judgebench.records.transcripts import one_reference
from judgebench.task.spec import TaskSpec


@dataclass
class _File:
    section: str
    source: str
    columns: Mapping[str, str | list[str]]
    model: str = ""
    """Whose answers it holds. Empty for the references."""
    rows: Known | None = None
    """It is read only once a question needs it."""
    was_matched: bool = False
    other_questions: list[str] = field(default_factory=list)


class Supplied:
    def __init__(
        self,
        task: TaskData,
        as_written: TaskSpec | None,
        published: Mapping[str, str],
        known: Known,
    ) -> None:
        self._task, self._as_written, self._known = task, as_written, known
        self._files = []
        if references := task.spec.references:
            self._files.append(_File("references", references.source, references.columns))
        if (baseline := task.spec.baseline) and baseline.source:
            self._files.append(_File("baseline", baseline.source, baseline.columns, baseline.name))
        self._files += [_File("published", name, {}, model) for model, name in published.items()]
        self.sources = {file.model: file.source for file in self._files if file.model}

    def add_to(self, item: Item) -> None:
        for file in filter(lambda file: self._is_meant(item, file), self._files):
            if file.rows is None:
                source = SourceFile(self._task, file.section, file.source, file.columns)
                file.rows = source.read(self._known, file.model)
            entry = file.rows.get(item.id)
            file.was_matched |= bool(entry)
            if not file.model:
                _replace_references(item, entry.answers_with_calls if entry else ())
            elif entry:
                self._add_answer(item, file.model, entry)

    def report(self) -> None:
        warn = self._task.reporter.warn
        for file in self._files:
            if ids := file.other_questions:
                warn(
                    f"{self._task.spec.name} has other questions under the ids {listed(ids, 3)}, "
                    f"so its {file.section} will not go with yours. "
                    f"--set {file.section}.source=FILE names your own."
                )
            if file.rows is not None and not file.was_matched:
                warn(f"No row of {file.source} ({file.section}) belongs to these questions.")

    def _add_answer(self, item: Item, model: str, entry: Entry) -> None:
        """Only its text, its tool calls, and columns of its own such as its length."""
        has_calls = any(message.tool_calls for turn in entry.turns for message in turn)
        own = {k: v for k, v in entry.fields.items() if k in self._task.usage.per_answer}
        plain = replace(entry, history=(), turns=entry.turns if has_calls else ())
        sharing.add_answer(item, model, plain, own, ())

    def _is_meant(self, item: Item, file: _File) -> bool:
        """Whether the task's references or baseline were written for this question."""
        spec, written = self._task.spec, self._as_written
        if not (written and written.questions and spec.questions):
            return True
        is_kept = getattr(written, file.section, None) == getattr(spec, file.section, True)
        if not is_kept or written.questions.source == spec.questions.source:
            return True
        has_its_own = file.section == "references" and bool(item.references)
        if self._own_questions is None and not has_its_own:
            raise InputError(
                f"the questions of {spec.name} cannot be read, so it is not known whether its "
                f"{file.section} fit yours. Run `judgebench fetch {spec.name}`, or name your "
                f"own with --set {file.section}.source=FILE"
            )
        if not (own := (self._own_questions or {}).get(item.id)):
            return not has_its_own
        if not (is_same := same_question(item.questions, own.questions or (), False)):
            file.other_questions.append(item.id)
        return is_same

    @cached_property
    def _own_questions(self) -> Known | None:
        """The questions that the task has when the user gives none."""
        given = self._as_written and self._as_written.questions
        assert given
        try:
            return SourceFile(self._task, "questions", given.source, given.columns).read(
                self._known
            )
        except JudgebenchError:
            return None
        finally:
            self._task.files.checksums.pop(given.source, None)  # no judgment depends on it


def _replace_references(item: Item, turns: tuple[str, ...]) -> None:
    item.references = turns
    item.fields = {k: v for k, v in item.fields.items() if k != "reference_texts"}
    if len(item.questions) == 1 < len(several := [text for text in turns if text.strip()]):
        item.references = (one_reference(several),)
        item.fields = {**item.fields, "reference_texts": several}

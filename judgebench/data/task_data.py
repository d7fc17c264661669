"""What all the readers of one task's files share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judgebench.data.kept_columns import KeptColumns
from judgebench.data.row_filter import Cells, RowFilter
from judgebench.data.task_files import TaskFiles
from judgebench.data.visible import Thinking
from judgebench.errors import InputError
from judgebench.hooks.formats import Format
from judgebench.records.rows import NAMES, Row
from judgebench.store import Store
from judgebench.task.filters import Unmet
from judgebench.task.sandbox import Sandbox, explained
from judgebench.task.spec import TaskSpec
from judgebench.task.usage import Usage, usage_of
from judgebench.task.yaml_file import Document

Expression = Callable[[Mapping[str, Any], str], Any]
"""It takes its variables, and the place of their row."""


class TaskData:
    def __init__(
        self, spec: TaskSpec, document: Document, files: TaskFiles, formats: Sequence[Format]
    ) -> None:
        self.where: RowFilter | None = None
        self.literal_answers = False
        """Whether to guess nothing about the answers' rows. A model in training learns to steer
        any guess: a layout, a placeholder for a failed call, or a habit of thinking."""
        self.filters_at = "answers"
        """The last section to be read. Only there can `where` leave out a row as it comes."""
        self.of_questions: set[str] = set()
        """The columns that `where` found before that."""
        self._made = {*NAMES, "tool_names", "row_number", *spec.answers.columns}
        """Names that may get their values only once a row is read, and joined."""
        if spec.questions:
            self._made.update(spec.questions.columns, spec.questions.fields)
        self.spec, self.document, self.files, self.formats = spec, document, files, formats
        self.reporter, self.usage = files.reporter, usage_of(spec) | files.kept.of_code
        self.kept = KeptColumns(self.usage | files.kept.usage, files.kept.has_plugin)
        self.store, self.thinking, self._sandbox = Store(), Thinking(), Sandbox(files.content)

    def keep_for_each_answer(self, columns: Collection[str]) -> None:
        """Whether or not the task names them."""
        usage = Usage(columns=frozenset(columns), per_answer=frozenset(columns))
        self.usage |= usage
        self.kept = replace(self.kept, usage=self.kept.usage | usage)

    def filtered(self, row: Row, section: str) -> tuple[Cells | None, bool]:
        """What `--where` needs of the row, and whether that is enough to leave it out."""
        if not self.where or section not in ("questions", "answers"):
            return None, False
        cells = self.where.cells(row.data)
        if section != self.filters_at:
            self.of_questions.update(cells)
            return cells, False
        is_enough = self.of_questions.isdisjoint(self.where.names) and (
            self.where.names & self._made <= cells.keys()
        )
        return cells, is_enough and not self.where.keeps(cells, row.where)

    def expression(self, source: str, *field: str) -> Expression:
        """Compile the expression in this field of the task."""
        place, name = self.document.where(*field), ".".join(field)
        evaluate = self._sandbox.expression(source, place, name)

        def value(variables: Mapping[str, Any], row: str) -> Any:
            try:
                return evaluate(variables)
            except Unmet as error:
                raise InputError(f"{row}: this row {error}") from None
            except Exception as error:
                why = explained(error, variables)
                raise InputError(f"{row}: this row does not fit {name} ({place}): {why}") from error

        return value

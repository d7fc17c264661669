"""Join questions, context, references and answers into items. Ids decide, never line order.

Every file is first read into a store. The items are then put together one at a time, so that no
step needs all the texts in memory.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from judgebench.data import sharing
from judgebench.data.answer_file import AnswerFile
from judgebench.data.entries import Entry, Places
from judgebench.data.own_cases import CaseReader
from judgebench.data.source_file import Known, SourceFile
from judgebench.data.supplied import Supplied
from judgebench.data.task_data import TaskData
from judgebench.data.task_files import TaskFiles
from judgebench.data.votes import voted_items
from judgebench.errors import InputError, counted, listed
from judgebench.folders import AS_ONE_MODEL
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.rows import find_column, normal_id
from judgebench.task.spec import Cases, Join, Questions, TaskSpec
from judgebench.task.yaml_file import Document

_Index = dict[str, dict[str, Any]]
_FROM_A_JOIN = ("category", "context", "evidence", "history", "image")  # named by the task or not


class ItemLoader:
    """`as_written` is the task before the user's changes, if those gave it other questions.

    `explains` says how each file was read. `only_answered` leaves out the task's questions that
    no row answers.
    """

    def __init__(
        self,
        spec: TaskSpec,
        document: Document,
        files: TaskFiles,
        formats: Sequence[Format],
        as_written: TaskSpec | None = None,
        explains: bool = True,
        samples: int | None = None,
        only_answered: bool = False,
    ) -> None:
        self._task, self._spec = TaskData(spec, document, files, formats), spec
        self._as_written, self._explains = as_written, explains
        self._samples, self._only_answered = samples, only_answered
        self.thinking = self._task.thinking
        self.lines: dict[tuple[str, str], int] = {}
        """With `only_answered`, the row of each answer, by its name and id."""
        self._questions: SourceFile | None = None
        self._answers: list[AnswerFile] = []
        self._overruled: set[str] = set()
        self._has_references, self._are_apart = bool(spec.references), False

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

        Gaps in the files are refused when the last item has been taken. Those in `published` come
        with the task, so the user's column names do not apply to them.
        """
        spec, task = self._spec, self._task
        known, items = self._read(answers, may_differ=allow_missing or bool(ids))
        supplied = Supplied(task, self._as_written, published or {}, known)
        sources = {name: file.source for file in self._answers for name in file.names}
        sources |= supplied.sources
        gaps = defaultdict[str, Places](Places)
        wanted, found = None if ids is None else set(map(normal_id, ids)), set[str]()
        joins = (
            [(join, self._index(join)) for join in spec.questions.join] if spec.questions else []
        )
        taken = 0
        for position, item in enumerate(items):
            found.update({item.id} & wanted if wanted else ())
            is_taken = taken != limit and (wanted is None or item.id in wanted)
            self._complete(item, joins if is_taken else (), supplied)
            if is_taken:  # the others are only checked
                taken += 1
                item.position, item.questions = position, item.questions[: spec.turns]
                if spec.answers.whole_conversation:
                    item.first_turn = len(item.questions)
                for name, source in sources.items():
                    if len(item.answers.get(name, ())) < len(item.questions):
                        gaps[name].add(self._gap(item, name, source))
                yield item
        if wanted and (unknown := sorted(wanted - found)):
            raise InputError(f"there is no question with the id {listed(unknown)}.")
        self._report()
        supplied.report()
        for name in filter(gaps.__contains__, sources):
            self._report_gaps(name, gaps[name], allow_missing)

    def _read(self, answers: Mapping[str, str], may_differ: bool) -> tuple[Known, Iterable[Item]]:
        """Read all the files. Returns the questions' rows, and the items still to be made."""
        task, given = self._task, self._spec.questions
        if self._spec.cases:
            return {}, self._own_cases(self._spec.cases)
        answered = ChainMap[str, Entry]()
        known: Known = answered
        if given:
            self._questions = SourceFile(task, "questions", given.source, given.columns)
            known = self._questions.read({})
            if given.fields or given.only:
                self._check_expressions(given, known)
        hint = (given and not self._as_written and given.hint) or "Is this its file?"
        # If the task has no questions, sort the files, so that their order changes nothing.
        for model, source in answers.items() if given else sorted(answers.items()):
            self._answers.append(AnswerFile(task, model, source, self._samples, known, hint))
            if len(self._answers) > 1 and not self._only_answered:
                self._check_overlap(may_differ)
            answered.maps.insert(0, self._answers[-1].tables[0])  # type: ignore[arg-type]
        order = answered if self._only_answered and answers else known
        ids = task.reporter.counted("Joining", order, "questions")
        return known, self._asked(given, known, ids) if given else map(self._from_answers, ids)

    def _check_overlap(self, may_differ: bool) -> None:
        """A shell turns a pattern into many files. Say so before all of them are joined."""
        before, last = self._answers[-2:]
        fewer, more = sorted((before.tables[0], last.tables[0]), key=len)
        if self._are_apart or 2 * sum(map(more.__contains__, fewer)) >= len(fewer):
            return
        self._are_apart = True
        problem = f"{before.source} and {last.source} answer different questions."
        if not may_differ:
            raise InputError(
                f"{problem}\n{AS_ONE_MODEL}\nIf they are not, add the answers that are missing, or "
                "pass --allow-missing to count them as missing."
            )
        self._task.reporter.warn(f"{problem} {AS_ONE_MODEL}")

    def _own_cases(self, cases: Cases) -> Iterable[Item]:
        if not cases.source:
            raise InputError(f"{self._spec.name} has no published data. Name yours with --data.")
        items = CaseReader(self._task).items() if cases.answers else voted_items(self._task)
        for item in items.values():
            for model, texts in item.answers.items():
                self.thinking.note(model, texts)
        return items.values()

    def _asked(self, given: Questions, rows: Known, ids: Iterable[str]) -> Iterator[Item]:
        """The task's questions, after its expressions in `fields` and `only`."""
        compiled = self._task.expression
        fields = {k: compiled(text, "questions", "fields", k) for k, text in given.fields.items()}
        only = compiled(given.only, "questions", "only") if given.only else None
        for id_ in ids:
            item = sharing.question_item(id_, rows[id_])
            for name, expression in fields.items():
                item.fields = {**item.fields, name: expression(_variables(item), item.where)}
            if not only or only(_variables(item), item.where):
                yield item

    def _check_expressions(self, given: Questions, rows: Known) -> None:
        """Check `fields` and `only` first: a mistake there can cause errors in the answers."""
        kept = sum(1 for _ in self._asked(given, rows, rows))
        if not kept:
            raise InputError(
                f"{given.source}: this task takes only the questions with {given.only}, and there "
                "is none."
            )
        if kept < len(rows) and self._explains:
            self._task.reporter.say(
                f"{self._spec.name} takes {kept:,} of the {len(rows):,} questions: those with "
                f"{given.only}."
            )

    def _from_answers(self, id_: str) -> Item:
        return sharing.shared_item(id_, self._entries(id_, None), self._task.usage.per_answer)

    def _complete(
        self, item: Item, joins: Iterable[tuple[Join, _Index]], supplied: Supplied
    ) -> None:
        for join, index in joins:
            key = item.id if join.on == "id" else normal_id(item.fields.get(join.on))
            if key not in index:
                raise InputError(
                    f"{item.where}: {join.source} has no row whose {join.on} is {key}."
                )
            item.fields = {**index[key], **item.fields}
        if self._questions:
            how = (self._task.usage.per_answer, not self._spec.references)
            self._overruled |= sharing.add_answers(item, self._entries(item.id, item), *how)
        supplied.add_to(item)
        self._has_references |= bool(item.references)

    def _entries(self, id_: str, asked: Item | None) -> dict[str, Entry]:
        """The answers to one question, by name. If `asked` is None, the first row gives it."""
        entries = {}
        for file in self._answers:
            for name, entry in file.entries(id_):
                asked = asked or Item(id_, entry.questions or (), where=entry.where)
                file.fit(name, entry, asked)
                entries[name] = entry
                if self._only_answered:
                    self.lines[name, id_] = entry.line
        return entries

    def _index(self, join: Join) -> _Index:
        index: _Index = {}
        for row in self._task.files.rows(join.source, [join.on]):
            index[normal_id(row.require(join.on))] = {
                name: cell
                for column, cell in row.data.items()
                for name in (
                    [column] if column in _FROM_A_JOIN else self._task.kept.names_of(column)
                )
            }
        return index

    def _gap(self, item: Item, name: str, source: str) -> str:
        turns = len(item.answers.get(name, ()))
        which, why = next((f.gap(name, item) for f in self._answers if name in f.names), ("", None))
        which = f"turn {turns + 1} of {which}" if turns else which
        return f"{source}: {which}id {item.id} is missing ({why or f'asked at {item.where}'})"

    def _report(self) -> None:
        questions, usage = self._questions, self._task.usage
        is_apart = questions and all(questions.source != file.source for file in self._answers)
        if questions and is_apart and not questions.source.startswith("asset:"):
            if self._explains and self._as_written:
                questions.report()
            column = "answer" not in usage.columns and find_column(
                questions.other_columns, "answer"
            )
            if column and usage.uses("reference") and not self._has_references:
                self._task.reporter.warn(
                    f"{questions.source}: the column {column!r} is not used. If it holds the right "
                    f"answers, add --set questions.columns.reference={column}"
                )
        for file in self._answers:
            if self._explains:
                is_same = questions and questions.source == file.source
                file.report(self._overruled, questions if is_same else None)
            file.report_problems()

    def _report_gaps(self, name: str, gaps: Places, allow_missing: bool) -> None:
        fix = "Add the answers"
        if (baseline := self._spec.baseline) and baseline.source and baseline.name == name:
            fix = "Give the baseline's answers to these questions with --set baseline.source=FILE"
        if not allow_missing:
            gaps.refuse(f"{fix}, or pass --allow-missing to count them as missing.")
        self._task.reporter.warn(f"{counted(len(gaps), 'answer')} missing. {gaps.listed(3, '; ')}")


def _variables(item: Item) -> dict[str, Any]:
    return {"category": None, **item.fields, "fields": item.fields, "id": item.id}

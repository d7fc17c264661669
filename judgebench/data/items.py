"""Join questions, context, references and answers into items. Ids decide, never line order.

Every file is first read into a store. The items are then put together one at a time, so that no
step needs all the texts in memory.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from judgebench.data import sharing
from judgebench.data.answer_file import AnswerFile
from judgebench.data.choice import Candidate, Choice
from judgebench.data.entries import Entry
from judgebench.data.own_cases import CaseReader
from judgebench.data.places import Places
from judgebench.data.row_filter import Cells, RowFilter
from judgebench.data.source_file import Known, SourceFile
from judgebench.data.supplied import Supplied
from judgebench.data.task_data import TaskData
from judgebench.data.task_files import TaskFiles
from judgebench.data.votes import voted_items
from judgebench.errors import InputError, counted
from judgebench.folders import AS_ONE_MODEL
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.results import Part
from judgebench.records.rows import find_column, is_empty, normal_id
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
        literal_answers: bool = False,
    ) -> None:
        self._task, self._spec = TaskData(spec, document, files, formats), spec
        self._task.literal_answers = literal_answers
        self._as_written, self._explains = as_written, explains
        self._samples, self._only_answered = samples, only_answered
        self.thinking = self._task.thinking
        self.lines: dict[tuple[str, str], int] = {}
        """With `only_answered`, the row of each answer, by its name and id."""
        self._questions: SourceFile | None = None
        self._answers: list[AnswerFile] = []
        self._overruled: set[str] = set()
        self.part: Part | None = None
        self._disputed = 0
        """How many questions `--where` keeps for one answer, and not for another."""
        self._has_references, self._are_apart = bool(spec.references), False

    @property
    def names(self) -> dict[str, list[str]]:
        """By model, the names that its answers have in the items."""
        return {file.model: file.names for file in self._answers}

    @property
    def why_missing(self) -> Mapping[tuple[str, str], str]:
        return ChainMap(*(file.why_missing for file in self._answers))

    def load(
        self,
        answers: Mapping[str, str],
        choice: Choice = Choice(),  # noqa: B008
        allow_missing: bool = False,
        published: Mapping[str, str] | None = None,
    ) -> Iterator[Item]:
        """The chosen questions in file order, with the answers of each model in `answers`.

        Gaps in the files are refused when the last item has been taken. Those in `published` come
        with the task, so the user's column names do not apply to them.
        """
        spec, task = self._spec, self._task
        task.where, task.filters_at = choice.where, "answers" if answers else "questions"
        known, items, candidates = self._read(answers, choice, allow_missing)
        chosen = None
        if not choice.takes_all:
            chosen, self.part = choice.among(candidates)
        supplied = Supplied(task, self._as_written, published or {}, known)
        sources = {name: file.source for file in self._answers for name in file.names}
        sources |= supplied.sources
        gaps = defaultdict[str, Places](Places)
        joins = (
            [(join, self._index(join)) for join in spec.questions.join] if spec.questions else []
        )
        for position, item in enumerate(items):
            is_taken = chosen is None or item.id in chosen
            self._complete(item, joins if is_taken else (), supplied)
            if is_taken:  # the others are only checked
                item.position, item.questions = position, item.questions[: spec.turns]
                if spec.answers.whole_conversation:
                    item.first_turn = len(item.questions)
                for name, source in sources.items():
                    if len(item.answers.get(name, ())) < len(item.questions):
                        gaps[name].add(self._gap(item, name, source))
                yield item
        self._report()
        supplied.report()
        for name in filter(gaps.__contains__, sources):
            self._report_gaps(name, gaps[name], allow_missing, choice.limit)

    def _read(
        self, answers: Mapping[str, str], choice: Choice, allow_missing: bool
    ) -> tuple[Known, Iterable[Item], Iterable[Candidate]]:
        """Read all the files. Returns the questions' rows, and two passes still to be made."""
        task, given = self._task, self._spec.questions
        if self._spec.cases:
            return {}, *self._own_cases(self._spec.cases)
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
                self._check_overlap(allow_missing or bool(choice.ids))
            answered.maps.insert(0, self._answers[-1].tables[0])  # type: ignore[arg-type]
        order = answered if self._only_answered and answers else known
        ids = task.reporter.counted("Joining", order, "questions")
        items = self._asked(given, known, ids) if given else map(self._from_answers, ids)
        return known, items, self._candidates(known, choice.is_shared)

    def _candidates(self, known: Known, is_shared: bool) -> Iterator[Candidate]:
        given, ids = self._spec.questions, self._task.reporter.counted("Choosing", known, "rows")
        if given and is_shared:
            given = given.model_copy(update={"only": None})
        plain = (Item(id_, (), known[id_].fields) for id_ in ids)
        for number, item in enumerate(self._asked(given, known, ids) if given else plain, 1):
            item.fields = {"row_number": number, **item.fields}
            is_kept = not self._task.where or self._is_kept(self._task.where, item, known)
            yield Candidate(item.id, is_kept, _category(item, ["category"]))
        files = [self._questions] if self._questions else self._answers
        left_out = set[str]().union(*(file.left_out for file in files))
        yield from (Candidate(id_, False) for id_ in left_out if id_ not in known)

    def _is_kept(self, where: RowFilter, item: Item, known: Known) -> bool:
        """Only if each model's row passes, so that all are graded on the same questions."""
        given, verdicts = self._spec.questions, set[bool]()
        prefix = given.id_prefix if given else ""
        forms = {item.id, item.id.removeprefix(prefix), prefix + item.id}
        asked = where.cells({"row_number": item.fields["row_number"]})
        asked |= _cells(where, item.id, known[item.id], item.fields) if given else {}
        wins = {name: x for name, x in asked.items() if name != "answer" and not is_empty(x)}
        for file in self._answers:
            rows = [row for table in file.tables if (row := table.get(item.id))]
            for row in rows:
                verdicts.add(where.keeps(_cells(where, item.id, row, row.fields) | wins, row.where))
            if not rows and forms & file.left_out:
                verdicts.add(False)
        if not verdicts:  # if the answer would decide, the question stays, and lacks its answer
            needs_answer = self._answers and where.names - {*asked, *self._task.of_questions}
            return bool(needs_answer) or where.keeps(asked, item.where)
        self._disputed += len(verdicts) > 1
        return False not in verdicts

    def _check_overlap(self, may_differ: bool) -> None:
        """A shell turns a pattern into many files. Say so before all of them are joined."""
        before, last = self._answers[-2:]
        fewer, more = sorted((before, last), key=lambda file: len(file.tables[0]))
        shared = sum(id_ in more.tables[0] or id_ in more.left_out for id_ in fewer.tables[0])
        if self._are_apart or 2 * shared >= len(fewer.tables[0]):
            return
        self._are_apart = True
        problem = f"{before.source} and {last.source} answer different questions."
        if not may_differ:
            raise InputError(
                f"{problem}\n{AS_ONE_MODEL}\nIf they are not, add the answers that are missing, or "
                "pass --allow-missing to count them as missing."
            )
        self._task.reporter.warn(f"{problem} {AS_ONE_MODEL}")

    def _own_cases(self, cases: Cases) -> tuple[Iterable[Item], Iterable[Candidate]]:
        if not cases.source:
            raise InputError(f"{self._spec.name} has no published data. Name yours with --data.")
        left_out, parts = set[str](), dict[str, str]()
        if cases.answers:
            items = CaseReader(self._task, left_out, parts).items()
        else:
            items = voted_items(self._task, left_out)
        for item in items.values():
            for model, texts in item.answers.items():
                self.thinking.note(model, texts)
        by, all_ = self._spec.group_by, items.values()
        kept = (Candidate(x.id, True, _category(x, by), parts.get(x.id, "")) for x in all_)
        return all_, chain(kept, (Candidate(id_, False) for id_ in left_out if id_ not in items))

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
                if not entry.missing:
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
        if self._disputed:
            self._task.reporter.warn(
                f"--where also leaves out {counted(self._disputed, 'question')} on which only some "
                "answers pass it, so that all are graded on the same questions."
            )
        for file in self._answers:
            if self._explains:
                is_same = questions and questions.source == file.source
                file.report(self._overruled, questions if is_same else None)
            file.report_problems()

    def _report_gaps(self, name: str, gaps: Places, allow_missing: bool, limit: int | None) -> None:
        fix = "Add the answers"
        if (baseline := self._spec.baseline) and baseline.source and baseline.name == name:
            fix = "Give the baseline's answers to these questions with --set baseline.source=FILE"
        if not allow_missing:
            first = f'\n--limit draws at random. For the first, use --where "row_number <= {limit}"'
            gaps.refuse(
                f"{fix}, or pass --allow-missing to count them as missing." + first * bool(limit)
            )
        self._task.reporter.warn(f"{counted(len(gaps), 'answer')} missing. {gaps.listed(3, '; ')}")


def _category(item: Item, names: Iterable[str]) -> str:
    return "\0".join(normal_id(item.fields.get(name) or "") for name in names)


def _cells(where: RowFilter, id_: str, entry: Entry, fields: Mapping[str, Any]) -> Cells:
    """A row's own columns, and where it has none of the name, what was read from it."""
    texts = {"question": entry.questions, "answer": entry.answers, "reference": entry.references}
    read: dict[str, Any] = {name: turns[-1] for name, turns in texts.items() if turns}
    if entry.turns:
        calls = (call for turn in entry.turns for one in turn for call in one.tool_calls)
        read["tool_names"] = [call.name for call in calls]
    own = {name: cell for name, cell in (entry.cells or {}).items() if not is_empty(cell)}
    return where.cells({**fields, **read, "id": id_}) | own


def _variables(item: Item) -> dict[str, Any]:
    return {"category": None, **item.fields, "fields": item.fields, "id": item.id}

"""Read one file of questions or answers, and tell its user how it was read."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any

from judgebench.data import message_rows
from judgebench.data.chats import ChatReader
from judgebench.data.columns import Columns
from judgebench.data.entries import Entry, OddRow
from judgebench.data.entry_reader import EntryReader
from judgebench.data.nested_rows import unnested
from judgebench.data.opening import request_column
from judgebench.data.paths import at
from judgebench.data.places import Places
from judgebench.data.row_checks import RowChecks
from judgebench.data.task_data import TaskData
from judgebench.data.traces import NO_SPANS, TAKEN, Traces, holds_spans, requests_in
from judgebench.data.traces.exports import SPAN_COLUMNS
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.formats import Format
from judgebench.records.rows import NAMES, Row, column_name, find_column, text_id
from judgebench.records.transcripts import MEASURES
from judgebench.store import ById
from judgebench.task.usage import Usage, own_variables

Known = Mapping[str, Entry]
"""By id, the questions that rows may answer."""


class SourceFile:
    """`section` is the part of the task that names the file, such as `answers` or `baseline`."""

    def __init__(
        self,
        task: TaskData,
        section: str,
        source: str,
        columns: Mapping[str, str | list[str]],
        samples: int | None = None,
    ) -> None:
        """`samples` is how many answers to read for each question. With None, there must be one."""
        self.source, self._task, self._samples = source, task, samples
        self.tables = [ById(Entry, task.store) for _ in range(samples or 1)]
        """Each question's first row, then its second, and so on."""
        self._is_literal = task.literal_answers and section == "answers"
        self._read_with(section, columns)
        self._model_columns: Sequence[str] = ()
        self._layout = ""
        """Ends the line "Read FILE as …". Empty if the rows need no format."""
        self._seen: dict[str, None] = {}
        """The file's columns, in order."""
        self._last_row: Collection[str] = ()
        self._has_own_ids = False
        """Whether its ids name its rows, as a trace's does. Such rows are joined by their text."""
        self.left_out: set[str] = set()
        """The ids of the rows that `--where` left out as they were read."""

    def _read_with(self, section: str, columns: Mapping[str, str | list[str]]) -> None:
        task = self._task
        self._columns = Columns(section, columns, task.usage.columns, task.document)
        is_whole = section == "answers" and task.spec.answers.whole_conversation
        self._reader, self._aside = (
            EntryReader(self._columns, task.kept, is_whole, task.spec.answers) for _ in range(2)
        )
        self._checks = RowChecks(self._columns, task.where.names if task.where else ())

    def read(self, known: Known, model: str = "") -> ById[Entry]:
        """Store its rows, and return the first for each id."""
        duplicates, times_answered = Places(), Counter[str]()
        unit = "row" if self.source in self._task.files.memory else "line"
        for id_, entry in self._identified(known):
            sample = times_answered[id_] = times_answered.get(id_, 0) + 1
            if sample <= len(self.tables):
                self.tables[sample - 1][id_] = entry
                if not self._is_literal:
                    self._task.thinking.note(model, entry.answers or ())
            elif not self._samples:
                kept = self.tables[0][id_]
                is_here = kept.where.rpartition(":")[0] == entry.where.rpartition(":")[0]
                first = f"{unit} {kept.line}" if is_here or unit == "row" else kept.where
                duplicates.add(f"{entry.where}: id {entry.id} is a duplicate of {first}")
        advice = "Keep one row for each id, and one model in each file."
        if self._columns.has_answers:
            advice += " If these are several answers of one model, add --samples N."
        duplicates.refuse(advice)
        return self.tables[0]

    def _identified(self, known: Known) -> Iterator[tuple[str, Entry]]:
        """Each row with its id. A row that has none is known by the text of its question."""
        by_text: dict[str, list[str]] | None = None
        times_asked = Counter[str]()
        has_turns = self._samples and any(len(one.questions or ()) > 1 for one in known.values())
        for number, entry in enumerate(self._entries(bool(has_turns)), 1):
            if self._has_own_ids and (self._samples or (known and entry.id not in known)):
                entry.id = None
            if not (self._columns.has_answers or entry.is_left_out):
                self._check_question(entry)
            if (id_ := entry.id) is None and entry.missing and entry.questions is None:
                id_ = f"row-{number}"
            elif id_ is None:
                if entry.questions is None:
                    raise self._missing(entry, "id" if known else "question")
                by_text = _by_text(known) if by_text is None else by_text
                text = entry.text_key or self._text_key(entry, by_text, known)
                times_asked[text] = 1 if self._samples else times_asked[text] + 1
                nth, candidates = times_asked[text], by_text.get(text, [])
                is_known = nth <= len(candidates)
                id_ = candidates[nth - 1] if is_known else f"{text}-{nth}".removesuffix("-1")
                if entry.is_left_out and known and self._task.spec.questions:
                    times_asked[text] -= 1  # the answer may be in a later row
            if entry.is_left_out:
                self.left_out.add(id_)
            else:
                yield id_, entry

    def _text_key(self, entry: Entry, by_text: Mapping[str, list[str]], known: Known) -> str:
        """A request such as "Yes" is another question in each conversation."""
        whole, last = _with_history(entry), text_id(entry.questions or ())
        is_bare = last in by_text and _with_history(known[by_text[last][0]]) == last
        return whole if whole in by_text or (self._has_own_ids and not is_bare) else last

    def _check_question(self, entry: Entry) -> None:
        if entry.questions is None:
            raise self._missing(entry, "question")
        if entry.has_empty_question:
            raise InputError(f"{entry.where}: the field 'question' is empty.")

    def _missing(self, entry: Entry, field: str) -> InputError:
        return self._columns.missing(entry.where, self._last_row, field)

    @property
    def other_columns(self) -> list[str]:
        """The columns that were not read as one of the fields."""
        paths = (path for _, path in self._reader.read_as)
        read = {column_name(name) for path in paths for name in (path, path.partition(".")[0])}
        return [column for column in self._seen if column_name(column) not in read]

    def report(self, overruled: Collection[str] = (), also: "SourceFile | None" = None) -> None:
        """Say how the file was read. `overruled` fields lost to the questions' own values."""
        spec, reporter, reader = self._task.spec, self._task.reporter, self._reader
        others = [c for c in self.other_columns if not also or c in also.other_columns]
        if self._layout:
            reporter.say_once(f"Read {self.source} as {self._layout}.")
        elif summary := self._summary(others, overruled):
            reporter.say_once(f"Read {self.source}: {summary}")
        for name in sorted(own_variables(spec)):
            if find_column(others, name) and not self._task.kept.names_of(name):
                reporter.warn(
                    f"The column {name!r} is not used: {spec.name} has its own {name}. A prompt "
                    f"can show the column as fields.{name}."
                )
        if places := reader.open_ended:
            reporter.warn(
                f"{self.source}: the user has the last word in "
                f"{counted(len(places), 'conversation')} ({places.listed(2)}), so the answer "
                "before it is graded. --task conversation grades all of it."
            )
        if unread := reader.unread - Counter(image=reader.row_images * spec.shows_images):
            parts = ", ".join(f"{number} {kind}" for kind, number in unread.items())
            reporter.warn(
                f"{self.source}: its messages have parts that are not text, and so not in any "
                f"prompt: {parts}."
            )

    def _summary(self, others: Sequence[str], overruled: Collection[str]) -> str:
        """Empty if the task uses every column, and each under its own name."""
        kept, usage = self._task.kept, self._task.usage
        if of_run := self._task.files.kept_by_run:
            kept, usage = of_run, of_run.usage
        order = [*NAMES, "tools", *self._columns.given]
        read = sorted(self._reader.read_as, key=lambda pair: order.index(pair[0]))
        names = {path: [name for name, own in read if own == path] for _, path in read}
        names |= {column: list(kept.names_of(column)) for column in others}
        fates = {column: _fate(names[column], usage, overruled) for column in names}
        how = [
            name if column_name(path) == name else f"{path!r} as {name}"
            for name, path in read
            if not _fate([name], usage, overruled)
        ]
        rest = "".join(
            f" {fate}: {listed(columns, 12)}."
            for fate in (_OVERRULED, _SAVED, _UNUSED)
            if (columns := [repr(column) for column in fates if fates[column] == fate])
        )
        return f"{', '.join(how)}.{rest}" if rest or any(" as " in one for one in how) else ""

    def _entries(self, may_have_turns: bool) -> Iterator[Entry]:
        """An odd row is a missing case, unless no row can be read."""
        first_odd, has_any = None, False
        for row in self._task.reporter.counted(f"Reading {self.source}", self._rows(), "rows"):
            cells, is_left_out = self._task.filtered(row, self._columns.section)
            if is_left_out:
                yield self._only_identified(row)
                continue
            try:
                for entry in self._entries_of(row, may_have_turns):
                    entry.cells, has_any = cells, True
                    yield entry
            except OddRow as odd:
                if self._columns.section != "answers":
                    raise
                first_odd, odd.entry.cells = first_odd or odd, cells
                yield odd.entry
        if first_odd and not has_any:
            raise InputError(f"{first_odd}\nNo row of {self.source} has an answer to grade.")

    def _only_identified(self, row: Row) -> Entry:
        """A row that `--where` leaves out may hold anything, and nothing is said of it."""
        try:
            entry = self._aside.entry(row)
        except InputError as error:
            entry = error.entry if isinstance(error, OddRow) else Entry(row.where, row.line, row.id)
        return replace(entry, missing="left out", is_left_out=True)

    def _entries_of(self, row: Row, may_have_turns: bool) -> list[Entry]:
        reader = self._reader
        if self._columns.section == "answers" and not self._is_literal:
            self._checks.check(row, bool(self._layout), self._model_columns)
        others = row.data.pop("other_samples", ()) if self._layout else ()
        if self._samples:
            entries = reader.samples(row, others, may_have_turns)
        else:
            if others and "answer" not in self._columns.mapped:
                reader.refuse_samples(row, 1 + len(others))
            entries = [reader.entry(row)]
        if (first := entries[0]).answers is None and self._columns.has_answers:
            raise self._missing(first, "answer")
        needs_question = first.turns and first.questions and not self._task.spec.questions
        if needs_question and first.has_empty_question:
            why = "the field 'question' is empty"
            raise OddRow(f"{row.where}: {why}.", replace(first, answers=(), missing=why))
        return entries

    def _rows(self) -> Iterator[Row]:
        """The rows of all the source's files, each with the columns of one case."""
        raw = self._task.files.rows(self.source, self._columns.expected() | SPAN_COLUMNS)
        if self._is_literal:
            yield from self._noted(raw)
            return
        files = (
            (file, unnested(own, lambda data: self._is_row(data) or self._holds_spans(data)))
            for file, own in groupby(raw, attrgetter("origin"))
        )
        first_file = ""
        for file, own in files:
            first = next(own)
            own = chain([first], own)
            if not self._holds_spans(first.data):
                layout, rows = self._laid_out(own)
            elif first_file:
                layout, rows = _TRACES, ()
            else:
                yield from self._traces(chain(own, chain.from_iterable(x for _, x in files)))
                return
            if not first_file:
                first_file, self._layout = file, layout
                self._reader.may_be_packed = not (layout or self.source in self._task.files.memory)
                if layout:
                    self._columns.also_try("answer", "answer")
            elif layout != self._layout:
                kinds = [one.partition(":")[0] or "plain rows" for one in (self._layout, layout)]
                raise InputError(
                    f"{first_file} is read as {kinds[0]}, but {file} as {kinds[1]}. Write a "
                    "pattern that matches the files of one kind."
                )
            yield from rows

    def _holds_spans(self, data: Mapping[str, Any]) -> bool:
        return self._task.spec.answers.span != NO_SPANS and holds_spans(data)

    def _traces(self, records: Iterable[Row]) -> Iterator[Row]:
        """The user's columns for the question and the answer are places inside each trace."""
        task, columns, spec = self._task, self._columns, self._task.spec.answers
        self._layout, self._has_own_ids = _TRACES, "id" not in columns.mapped
        if columns.has_answers:
            task.keep_for_each_answer(MEASURES)
        self._read_with(columns.section, {k: v for k, v in columns.given.items() if k not in TAKEN})
        traces = Traces(spec.span, columns.mapped, lambda: ChatReader(spec.roles, spec.parts))
        rows = traces.rows(records, task.reporter.say_once)
        return self._noted(rows if columns.has_answers else requests_in(rows))

    def _laid_out(self, rows: Iterator[Row]) -> tuple[str, Iterable[Row]]:
        """One file's layout, and its rows."""
        start = list(islice(rows, _FIRST_ROWS))
        rows = chain(start, rows)
        if known := self._format_of(start[0].data):
            self._model_columns = known.model_columns
            name = known.answers_layout or f"a file of the format {type(known).__name__}"
            return name, self._noted(known.read_answers(self._noted(rows)))
        if message_rows.are_messages(start, self._columns):
            return _MESSAGE_ROWS, self._noted(message_rows.conversations(rows, self._columns))
        return "", self._noted(rows)

    def _noted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self._last_row = row.data.keys()
            if not self._last_row <= self._seen.keys():
                self._seen |= dict.fromkeys(row.data)
                self._task.files.columns_seen.update(row.data)
            yield row

    def _format_of(self, data: Mapping[str, Any]) -> Format | None:
        """No format is needed if the user named the answer, and the row says what it answers."""
        mapped = self._columns.mapped
        is_known = {"id", "question"} & mapped.keys() or find_column(
            data, *NAMES["id"], *NAMES["question"]
        )
        if "answer" in mapped and is_known and at(data, mapped["answer"]) is not None:
            return None
        formats = self._task.formats if self._columns.has_answers else ()
        return next((known for known in formats if known.holds_answers(data)), None)

    def _is_row(self, data: Mapping[str, Any]) -> bool:
        names = self._columns.expected("question", "answer", "messages")
        has_names = not names.isdisjoint(map(column_name, data))
        return has_names or bool(request_column(data) or self._format_of(data))


_FIRST_ROWS = 3
_TRACES = "traces: the spans of each are one conversation"
_MESSAGE_ROWS = "conversations with one message in each row"
_OVERRULED = "The questions' own are used in place of"
_SAVED = "Saved, but not in the prompt"
_UNUSED = "Not used"


def _fate(names: Sequence[str], usage: Usage, overruled: Collection[str]) -> str:
    """What became of a column that is kept under these names. Empty if the task uses it."""
    if used := [name for name in names if usage.uses(name)]:
        is_shown = usage.shows_all or not usage.per_answer.isdisjoint(used)
        return _OVERRULED if used[0] in overruled and not is_shown else ""
    return _SAVED if names else _UNUSED


def _with_history(entry: Entry) -> str:
    earlier = [message.content for message in entry.history if message.role == "user"]
    return text_id([*earlier, *(entry.questions or ())])


def _by_text(known: Known) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for id_, one in known.items():
        for text in {text_id(one.questions or ()), _with_history(one)}:
            found.setdefault(text, []).append(id_)
    return found


def same_question(ours: Sequence[str], theirs: Sequence[str], exactly: bool) -> bool:
    if ours == theirs or not any(theirs):
        return True
    first, second = (" ".join(" ".join(texts).split()) for texts in (ours, theirs))
    # A model's prompt often wraps the benchmark's question in a template.
    return first == second if exactly else first in second or second in first

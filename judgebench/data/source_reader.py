"""Read one file of questions or answers, and tell its user how it was read."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from judgebench.data.columns import OTHER_NAMES, Columns
from judgebench.data.entries import Entry
from judgebench.data.entry_reader import EntryReader
from judgebench.data.nested_rows import unnested
from judgebench.data.tables import column_name
from judgebench.data.task_files import TaskFiles
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.formats import Format
from judgebench.records.cases import Item
from judgebench.records.rows import Row, text_id

Known = Mapping[str, Item | Entry]
"""By id, the questions that rows may answer."""

_FIRST = ("id", "messages", "question", "answer", "reference")
# The words by which a task's templates get at each field.
_SHOWN_BY = {
    "reference": {"reference", "reference_turns", "reference_texts"},
    "context": {"passages", *OTHER_NAMES["context"]},
    "system_prompt": {"history", "earlier", "conversation"},
    "history": {"history", "earlier", "conversation"},
}


@dataclass
class SourceReader:
    source: str
    names: Columns
    files: TaskFiles
    formats: Sequence[Format] = ()
    whole_conversations: bool = False
    samples: int | None = None
    """How many answers to read for each question. With None, a second one is a mistake."""
    columns: dict[str, None] = field(default_factory=dict)
    """The file's own names, in order."""

    def __post_init__(self) -> None:
        self._reader = EntryReader(self.names, self.whole_conversations)
        self._format: Format | None = None
        self._row_columns: Collection[str] = ()
        self._most_samples = 1

    def identified(self, known: Known) -> Iterator[tuple[str, Entry]]:
        """Each row with its id. A row that has none is known by the text of its question."""
        by_text: dict[str, list[str]] | None = None
        times_asked: Counter[str] = Counter()
        times_answered: Counter[str] = Counter()
        first_line: dict[str, int] = {}
        duplicates = []
        has_turns = self.samples and any(len(one.questions or ()) > 1 for one in known.values())
        for entry in self._entries(bool(has_turns)):
            id_ = entry.id
            if id_ is None:
                if entry.questions is None:
                    raise self.missing(entry, "id" if known else "question")
                by_text = _by_text(known) if by_text is None else by_text
                text = entry.text_key or text_id(entry.questions)
                times_asked[text] = 1 if self.samples else times_asked[text] + 1
                nth, candidates = times_asked[text], by_text.get(text, [])
                is_known = nth <= len(candidates)
                id_ = candidates[nth - 1] if is_known else f"{text}-{nth}".removesuffix("-1")
            if self.samples:
                entry.sample = times_answered[id_] = times_answered[id_] + 1
                yield from [(id_, entry)] if entry.sample <= self.samples else ()
            elif id_ in first_line:
                unit = "row" if self.source in self.files.memory else "line"
                duplicates.append(
                    f"{entry.where}: id {id_} is a duplicate of {unit} {first_line[id_]}"
                )
            else:
                first_line[id_] = entry.line
                yield id_, entry
        if duplicates:
            advice = "Keep one row for each id, and one model in each file."
            several = " If these are several answers of one model, add --samples N."
            refuse(duplicates, advice + several * ("answer" in self.names.usual))

    def missing(self, entry: Entry, name: str) -> InputError:
        return self.names.missing(entry.where, self._row_columns, name)

    def report(self, ignored: Collection[str] = (), used: Collection[str] = ()) -> None:
        """`ignored` fields came from elsewhere, and `used` columns were read elsewhere."""
        reporter, reader = self.files.reporter, self._reader
        read = {
            ours: theirs
            for ours, theirs in sorted(reader.read_as.items(), key=lambda pair: _place(pair[0]))
            if ours not in ignored and not _SHOWN_BY.get(ours, {""}).isdisjoint(self._task_words())
        }
        saved, unused = ([], []) if self._format else self._left_over(read, ignored, used)
        if self._format:
            reporter.say(f"Read {self.source} as {self._layout_of(self._format)}.")
        elif saved or unused or any(column_name(theirs) != ours for ours, theirs in read.items()):
            how = ", ".join(
                ours if column_name(theirs) == ours else f"{theirs!r} as {ours}"
                for ours, theirs in read.items()
            )
            rest = "".join(
                f" {fate}: {listed(list(map(repr, columns)), 12)}."
                for fate, columns in (("Saved, but not in the prompt", saved), ("Not used", unused))
                if columns
            )
            reporter.say(f"Read {self.source}: {how}.{rest}")
        for warning in self._warnings():
            reporter.warn(f"{self.source}: {warning}")

    @property
    def columns_read(self) -> list[str]:
        return [path.split(".")[0] for path in self._reader.read_as.values()]

    def _left_over(
        self, read: Mapping[str, str], ignored: Collection[str], used: Collection[str]
    ) -> tuple[list[str], list[str]]:
        """Of the columns that the task does not use, those that are saved, and the others."""
        reader, kept, mapped = self._reader, self.files.kept, self.names.mapped
        unshown = {ours: theirs for ours, theirs in reader.read_as.items() if ours not in read}
        paths = {*read.values(), *reader.columns_read.difference(unshown.values())}
        paths |= {column for layout in self.names.layouts.values() for column in layout.options}
        paths |= {mapped[ours] for ours in mapped.keys() - unshown.keys() if kept.is_named(ours)}
        taken = _columns_at(paths)
        taken |= {*map(column_name, (*self.names.named, *kept.named, *used))} - set(ignored)
        taken |= {"input"} if read.get("question") == "instruction" else set()
        for_readers = _columns_at(path for ours, path in unshown.items() if ours not in ignored)
        left = [c for c in self.columns if column_name(c) not in taken]
        left = [c for c in left if c in ignored or not kept.is_named(c)]
        saved = [c for c in left if column_name(c) in for_readers or kept.keeps(c)]
        saved = [c for c in saved if c not in ignored]
        return saved, [column for column in left if column not in saved]

    def _layout_of(self, known: Format) -> str:
        return known.answers_layout or f"a file of the format {type(known).__name__}"

    def _task_words(self) -> set[str]:
        return {"", *self.names.named}

    def _warnings(self) -> Iterator[str]:
        reader, setting = self._reader, self.names.setting
        graded = reader.read_as.get("answer")
        rivals = [name for layout in self.names.layouts.values() for name in layout.rivals]
        if graded and rivals and not self._format:
            yield (
                f"{graded!r} is graded, but {rivals[0]!r} could be the answer too. To grade that, "
                f"add --set {setting}.answer={rivals[0]}, and {setting}.reference={graded} if "
                f"{graded!r} holds the right answers. {setting}.answer={graded} ends this warning."
            )
        for column in sorted(reader.passed_over):
            yield (
                f"each conversation's last message is graded, but {column!r} could be the answer "
                f"too. To grade that, add --set {setting}.answer={column}"
            )
        if cells := reader.listed_references:
            yield f"a list in a cell is read as several references: {listed(cells, 2)}"
        if self._most_samples > 1 and "answer" not in self.names.mapped:
            yield (
                "some rows have several answers, and only the first of each is graded. To judge "
                f"them all, add --samples {self._most_samples}"
            )
        if reader.open_ended:
            yield (
                f"the user has the last word in {counted(len(reader.open_ended), 'conversation')} "
                f"({listed(reader.open_ended, 2)}), so the answer before it is graded. "
                "--task conversation grades all of it."
            )
        if reader.unread:
            parts = ", ".join(f"{number} {kind}" for kind, number in reader.unread.items())
            yield f"its messages have parts that are not text, and so not in any prompt: {parts}."

    def _entries(self, may_have_turns: bool) -> Iterator[Entry]:
        rows = unnested(self.files.rows(self.source, self.names.expected()), self._is_row)
        first = next(rows)
        whole: Iterable[Row] = self._noted(chain([first], rows))
        self._format = self._format_of(first.data)
        for row in self._format.read_answers(whole) if self._format else whole:
            others = row.data.pop("other_samples", ()) if self._format else ()
            if self.samples:
                entries = self._reader.samples(row, others, may_have_turns)
            else:
                entries = [self._reader.entry(row)]
                self._most_samples = max(self._most_samples, 1 + len(others))
            if entries[0].answers is None and "answer" in self.names.usual:
                raise self.missing(entries[0], "answer")
            yield from entries

    def _noted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in self.files.reporter.counted(f"Reading {self.source}", rows, "rows"):
            self._row_columns = row.data.keys()
            if not self._row_columns <= self.columns.keys():
                self.columns |= dict.fromkeys(row.data)
            yield row

    def _format_of(self, data: Mapping[str, Any]) -> Format | None:
        naming = {"custom_id", *self.names.usual["id"], *self.names.usual["question"]}
        stands_alone = self.names.mapped.keys() & {"id", "question"} or naming & data.keys()
        if "answer" in self.names.mapped and stands_alone:
            return None
        return next((known for known in self.formats if known.holds_answers(data)), None)

    def _is_row(self, data: Mapping[str, Any]) -> bool:
        names = self.names.expected("question", "answer", "messages")
        return not names.isdisjoint(map(column_name, data)) or bool(self._format_of(data))


def _columns_at(paths: Iterable[str]) -> set[str]:
    return {column_name(name) for path in paths for name in (path, path.split(".")[0])}


def _place(field: str) -> int:
    return _FIRST.index(field) if field in _FIRST else len(_FIRST)


def _by_text(known: Known) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for id_, one in known.items():
        earlier = [message.content for message in one.history if message.role == "user"]
        questions = one.questions or ()
        for text in {text_id(questions), text_id([*earlier, *questions])}:
            found.setdefault(text, []).append(id_)
    return found


def same_question(ours: Sequence[str], theirs: Sequence[str], exactly: bool) -> bool:
    if ours == theirs or not any(theirs):
        return True
    first, second = (" ".join(" ".join(texts).split()) for texts in (ours, theirs))
    # A model's prompt often wraps the benchmark's question in a template.
    return first == second if exactly else first in second or second in first


def refuse(problems: Sequence[str], advice: str) -> None:
    raise InputError(listed(problems, 10, "\n") + "\n" + advice)

"""Put labels onto the cases that they are about, and read each value against the task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import groupby

from judgebench.analysis.label_join import as_labels
from judgebench.errors import InputError, counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.label_values import Polarity, class_in, yes_or_no
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import column_name, normal_id, text_id
from judgebench.records.rubrics import Class, Criterion
from judgebench.scoring.judged_task import JudgedTask
from judgebench.store.judgment_files import Source
from judgebench.task.compiled import CompiledTask
from judgebench.terminal import Reporter

_Answer = tuple[str, int]
"""A model, and which of its samples. That is 0 if it gave one answer."""
_Placed = tuple[Outcome, list[Judgment]]
"""A label, and the cases that it is about."""


@dataclass
class LabelFile:
    source: Source
    judgments: Sequence[Judgment]
    """The source's own. A score that is off its scale has failed."""

    def labels(self, prefer_scores: bool) -> list[Outcome]:
        recorded = self.source.recorded
        if recorded.labels is not None:
            return recorded.labels
        return list(as_labels(self.judgments, recorded.are_votes, prefer_scores))


def add_labels(
    tasks: Sequence[JudgedTask],
    files: Sequence[LabelFile],
    raters: str | None,
    is_positive_chosen: bool,
    reporter: Reporter,
) -> None:
    """They replace any labels that came with the tasks' data."""
    prefer_scores = not any(case.choice for task in tasks for case in task.judgments)
    everything = [(file, file.labels(prefer_scores)) for file in files]
    wanted = [x for x in everything if any(fnmatchcase(y.rater, raters or "*") for y in x[1])]
    by_task: defaultdict[int, list[list[_Placed]]] = defaultdict(list)
    for file, labels in wanted or everything:
        origin = str(file.source.path)
        labels = _by_raters(labels, raters, origin, len(files) > 1, reporter)
        total = sum(label.ok for label in labels)
        for _, of_one_run in groupby(tasks, lambda task: id(task.source)):
            used: set[int] = set()
            for task, own in _shared_out(labels, list(of_one_run), file.source):
                places = _Places(task, own, file, reporter)
                used |= {id(own[index]) for index in places.found if own[index].ok}
                placed = list(places.found.values())
                if file.source.recorded.are_votes:
                    placed = _ValueReader(task, placed, is_positive_chosen).read(origin, reporter)
                placed = _with_criterion_numbers(placed, origin, reporter)
                if file.source.recorded.are_votes:
                    placed = _without_repeats(placed, origin, reporter)
                by_task[id(task)].append(placed)
            if others := total - len(used):
                reporter.warn(
                    f"{origin}: {others:,} of {counted(total, 'label')} are on other cases."
                )
    for task in (task for task in tasks if id(task) in by_task):
        _attach(task, _merged(by_task[id(task)], reporter))


def _by_raters(
    labels: list[Outcome], raters: str | None, origin: str, is_one_of_many: bool, reporter: Reporter
) -> list[Outcome]:
    if is_one_of_many:
        labels = [x if x.rater else replace(x, rater=origin) for x in labels]
    kept = [x for x in labels if x.status != "failed" and fnmatchcase(x.rater, raters or "*")]
    if not any(label.ok for label in kept):
        names = listed(sorted({label.rater or "(unnamed)" for label in labels if label.ok}))
        problem = f"no rater matches {raters!r}. It has: {names}" if names else "it has no label"
        raise InputError(f"{origin}: {problem}.")
    if failed := [label for label in labels if label.status == "failed"]:
        reporter.warn(
            f"{origin}: no label can be read in {counted(len(failed), 'row')}, such as id "
            f"{failed[0].question}: {failed[0].note}."
        )
    return kept


def _shared_out(
    labels: list[Outcome], tasks: Sequence[JudgedTask], source: Source
) -> Iterator[tuple[JudgedTask, list[Outcome]]]:
    """Labels go to the task that they name. If the run has no such task, they go to all."""
    run = tasks[0].source
    is_named = {source.plain_name(x.task) for x in labels} & set(map(run.plain_name, run.tasks))
    for task in tasks:
        name = task.compiled.spec.name
        own = [x for x in labels if source.plain_name(x.task) == name] if is_named else labels
        if any(label.ok for label in own):
            yield task, own


class _Places:
    """Finds the cases of each label. This is the one place where `mine#2` means a sample."""

    def __init__(
        self, task: JudgedTask, labels: Sequence[Outcome], file: LabelFile, reporter: Reporter
    ) -> None:
        self._samples, self._origin = task.source.recorded.samples, file.source.path
        self._sampled = {model for model, _ in self._samples.values()}
        names = self._model_names(labels, task.judgments, file, reporter)
        ids = _ids_by_text(file, task.judgments) if any(map(_is_on_criterion, labels)) else {}
        wanted = {ids.get(label.question, label.question) for label in labels}
        self._turns: defaultdict[str, set[int]] = defaultdict(set)
        self._cases: defaultdict[tuple[str, int, _Answer], list[Judgment]] = defaultdict(list)
        for case in (case for case in task.judgments if case.id in wanted):
            self._turns[case.id].add(case.turn)
            for answer in self._answers(case):
                self._cases[case.id, case.turn, answer].append(case)
        self.found: dict[int, _Placed] = {}
        """By the label's index. The label now has the ids and names of its cases."""
        for index, label in enumerate(labels):
            if placed := self._place(label.renamed(names), ids.get(label.question, label.question)):
                self.found[index] = placed
        if not any(label.ok for label, _ in self.found.values()):
            case, label = task.judgments[0], labels[0].renamed(names)
            raise InputError(
                f"{self._origin}: no label is on a case that was judged. Ids, turns and model "
                f"names must agree: the judgments have id {case.id} of "
                f"{' and '.join(case.models)}, and the labels id {label.question} of "
                f"{' and '.join(filter(None, (label.model, label.opponent)))}."
                + " Add a `sample` column to say which answer each label is on."
                * (label.model in self._sampled and not label.sample)
            )

    def _answer(self, name: str, sample: int) -> _Answer:
        has_samples = name in self._sampled if self._samples else sample > 1
        return self._samples.get(name) or (name, sample if has_samples else 0)

    def _answers(self, case: Judgment) -> dict[_Answer, str]:
        return {self._answer(name, case.sample): name for name in case.models}

    def _place(self, label: Outcome, id_: str) -> _Placed | None:
        turns = self._turns.get(id_, {1})
        if not label.turn and len(turns) > 1:
            raise InputError(f"{self._origin}: id {id_} has several turns. Add a `turn` column.")
        turn = label.turn or min(turns)  # a chat file is judged only at its last turn
        own = self._answer(label.model, label.sample)
        other = self._answer(label.opponent, label.opponent_sample)
        cases = self._cases.get((id_, turn, own), [])
        if label.opponent:
            alone = [case for case in cases if len(case.models) == 1]
            cases = [case for case in cases if other in self._answers(case)]
            rivals = [j for j in self._cases.get((id_, turn, other), ()) if len(j.models) == 1]
            if label.kind != "winner":
                cases += alone
            elif alone and rivals:
                cases += alone + rivals
        if not cases:
            return None
        names = self._answers(cases[0])
        model, opponent = names[own], names.get(other, other[0])
        first, second = cases[0].sample, cases[-1].sample if opponent else 0
        about = replace(label, question=id_, turn=turn, model=model, opponent=opponent)
        return replace(about, sample=first, opponent_sample=second), cases

    def _model_names(
        self,
        labels: Sequence[Outcome],
        judgments: Sequence[Judgment],
        file: LabelFile,
        reporter: Reporter,
    ) -> dict[str, str]:
        """Names must agree, unless the labels name no model or come from a file of scored pairs."""
        if not any(label.model for label in labels):
            tested = {self._answer(case.models[-1], 0)[0] for case in judgments}
            if len(tested) > 1:
                raise InputError(
                    f"{self._origin}: add a `model` column, since there are several: "
                    f"{listed(sorted(tested))}."
                )
            return {"": tested.pop()}
        sides = (file.judgments, judgments)
        theirs, ours = ({case.models for case in side} for side in sides)
        is_one_pair_each = all([len(x) for x in side] == [2] for side in (theirs, ours))
        if not is_one_pair_each or any(case.winner for side in sides for case in side):
            return {}
        [other], [mine] = theirs, ours
        if mine[1] != other[1]:  # such a file has no model's name but its own
            reporter.warn(
                f"{self._origin}: its scores are taken to be of the answers of {mine[1]}."
            )
        return dict(zip(other, mine, strict=True))


def _ids_by_text(file: LabelFile, judgments: Sequence[Judgment]) -> dict[str, str]:
    """The run's id for each label's, where one side has no ids and goes by the question's text."""
    by_text: dict[str, list[str]] = {}
    items = {case.id: case.item for case in judgments if case.item}
    for item in sorted(items.values(), key=lambda item: item.position):
        by_text.setdefault(text_id(item.questions), []).append(item.id)
    ids = {
        f"{text}-{nth}".removesuffix("-1"): id_
        for text, own in by_text.items()
        for nth, id_ in enumerate(own, 1)
    }
    for row in file.judgments:
        if row.item and by_text.get(text := text_id(row.item.questions)) == [text]:
            ids.setdefault(row.id, text)
    return {theirs: ours for theirs, ours in ids.items() if theirs not in items}


class _ValueReader:
    """Reads the scores and classes that people wrote, against the task."""

    def __init__(
        self, task: JudgedTask, placed: Sequence[_Placed], is_positive_chosen: bool
    ) -> None:
        self._task, self._placed = task.compiled, placed
        self._scales = {column_name(one.name): one.scale for one in self._task.criteria}
        self._given = {case.choice for case in task.judgments if case.choice}
        spec = self._task.spec
        passing = spec.protocol.get("passing") if isinstance(spec.protocol, Mapping) else None
        self._polarity = Polarity(passing, spec.positive, is_positive_chosen)
        scores = [x.value for x, _ in placed if x.ok and x.kind == "score" and not x.criterion]
        self._numbers = {value for value in scores if _is_number(value)}

    def read(self, origin: str, reporter: Reporter) -> list[_Placed]:
        read = [(self._read(x, cases[0]) if x.ok else x, cases) for x, cases in self._placed]
        columns = {column_name(x.criterion) for x, _ in read if x.kind == "score"} - {""}
        if columns and (absent := sorted(self._scales.keys() - columns)):
            reporter.warn(
                f"{origin} has no column for {listed(absent)}. It has: {listed(sorted(columns))}."
            )
        return read

    def _read(self, label: Outcome, case: Judgment) -> Outcome:
        if label.kind not in ("score", "class"):
            return label
        if label.kind == "class" or (not label.criterion and self._means_class(label, case)):
            return replace(label, kind="class", value=self._class(label))
        return replace(label, value=self._score(label))

    def _means_class(self, label: Outcome, case: Judgment) -> bool:
        if not self._given or (case.ok and not case.choice):
            return False
        if not _is_number(label.value):
            return True
        # Where a class scores 0 or 100, a file that has a 100 is one of scores.
        is_score = 100 in self._numbers and self._numbers <= {0, 100}
        return not is_score and bool(self._task.classes or case.choice)

    def _class(self, label: Outcome) -> object:
        text, classes = normal_id(label.value), self._task.classes
        if not classes:  # each row brings its own, so a class that the judge never gave is fine
            classes = tuple(map(Class, sorted(self._given)))
            is_yes_or_no = {True, False} <= set(map(yes_or_no, self._given))
            is_known = any(one.is_called(text) for one in classes)
            if not (is_known or (is_yes_or_no and yes_or_no(text) is not None)):
                return text
        return class_in(text, classes, label.where, self._polarity)

    def _score(self, label: Outcome) -> float:
        value, name = label.value, column_name(label.criterion)
        if name or len(self._scales) > 1:
            scale = self._scales.get(name)
        else:
            scale = next(iter(self._scales.values()), self._task.scale)
        if not _is_number(value):
            if scale not in (None, (0, 1)) or (is_yes := yes_or_no(value)) is None:
                raise InputError(f"{label.where} must hold numbers, not {value!r}.")
            return int(is_yes)
        low, high = scale or (value, value)
        if not low <= value <= high:
            raise InputError(
                f"{label.where}: id {label.question} has {value:g} for "
                f"{label.criterion or 'score'}, which is not from {low:g} to {high:g}. Leave the "
                "cell empty to skip it."
            )
        if not name and (low, high) == (0, 100) and self._numbers in ({1}, {0, 1}):
            raise InputError(
                f"{label.where}: every label is 1 or 0, but the task's scale is from 0 to 100. If "
                "1 means full marks, write 100."
            )
        return float(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_on_criterion(label: Outcome) -> bool:
    return label.kind == "criterion"


def _with_criterion_numbers(
    placed: list[_Placed], origin: str, reporter: Reporter
) -> list[_Placed]:
    """A label names a checklist's criterion by its text or its number. Give each the number."""
    kept, by_place, unknown = [], [], []
    rows = groupby(placed, lambda x: _is_on_criterion(x[0]) and (x[0].where, _subject(x[0])[1:]))
    for is_checklist, group in rows:
        row = list(group)
        if not is_checklist:
            kept += row
            continue
        item = row[0][1][0].item
        criteria = Criterion.listed_in(item) if item else ()
        places = _criterion_indices([label.criterion for label, _ in row], criteria)
        # Most of the list must agree, or it may be another list of the same length.
        is_same_list = len(row) == len(criteria) and 2 * places.count(None) <= len(row)
        for index, ((label, cases), place) in enumerate(zip(row, places, strict=True)):
            which = f"criterion {index + 1} of id {label.question}"
            if place is None and is_same_list and index not in places:
                place = index
                by_place.append(which)
            if place is not None:
                kept.append((replace(label, criterion=str(place + 1)), cases))
            elif label.ok:
                unknown.append(which)
    if unknown and not any(_is_on_criterion(label) for label, _ in kept):
        raise InputError(
            f"{origin}: no label is on a criterion that was judged. Give each criterion its text "
            f"or its number, from 1. Not found: {listed(unknown, 3, '; ')}."
        )
    if by_place:
        reporter.warn(
            f"{origin}: some criteria are worded differently from those judged, and are matched "
            f"by their place ({len(by_place):,}): {listed(by_place, 3, '; ')}."
        )
    if unknown:
        reporter.warn(
            f"{origin}: labels on criteria that were not judged are left out "
            f"({len(unknown):,}): {listed(unknown, 3, '; ')}."
        )
    return kept


def _criterion_indices(written: Sequence[str], criteria: Sequence[Criterion]) -> list[int | None]:
    """For each text or number, the index of its criterion."""

    def plain(text: str) -> str:
        return _squeezed(text).casefold().rstrip(".")

    texts, numbers = [plain(one.description) for one in criteria], [one.name for one in criteria]
    places: list[int | None] = []
    for text in map(plain, written):
        same = [n for n, own in enumerate(texts if text in texts else numbers) if own == text]
        # A checklist may have one text twice.
        places.append(next((n for n in same if n not in places), same[-1]) if same else None)
    return places


def _subject(label: Outcome) -> tuple[object, ...]:
    """What a label is about, and who gave it. The criterion comes first."""
    answers = frozenset([(label.model, label.sample), (label.opponent, label.opponent_sample)])
    model = "" if label.kind == "winner" else label.model
    about = (label.kind, label.question, label.turn, model, answers)
    return column_name(label.criterion), label.rater, *about


def _without_repeats(placed: list[_Placed], origin: str, reporter: Reporter) -> list[_Placed]:
    """Votes are all kept, as in the published agreement figures."""
    kept: dict[object, _Placed] = {}
    repeated = set()
    for index, (label, cases) in enumerate(placed):
        key = _subject(label)
        if not (label.ok and label.rater) or label.kind == "winner":
            key = (index,)
        elif key in kept:
            repeated.add(key[1:])
        kept[key] = label, cases
    if repeated:
        reporter.warn(
            f"{origin}: {counted(len(repeated), 'row')} repeat a rater's label. The last counts."
        )
    return list(kept.values())


def _merged(files: Sequence[list[_Placed]], reporter: Reporter) -> list[_Placed]:
    kept, repeated = files[0], 0
    for later in files[1:]:
        again = {_subject(label) for label, _ in later if label.ok}
        others = [one for one in kept if not one[0].ok or _subject(one[0]) not in again]
        repeated += len(kept) - len(others)
        kept = others + later
    if repeated:
        reporter.warn(
            f"A later file repeats {counted(repeated, 'label')} by the same rater on the same "
            "case. The later one counts."
        )
    return kept


def _attach(task: JudgedTask, placed: Sequence[_Placed]) -> None:
    on_case: defaultdict[int, list[Outcome]] = defaultdict(list)
    for label, cases in placed:
        for case in cases:
            on_case[id(case)].append(label)

    def labelled(case: Judgment) -> Judgment:
        own = on_case.get(id(case), ())
        if not (own or case.labels):
            return case
        notes = tuple(label for label in own if label.note)
        return replace(case, labels=tuple(label for label in own if label.ok), notes=notes)

    task.judgments = list(map(labelled, task.judgments))


def without_examples(
    judgments: Sequence[Judgment], task: CompiledTask
) -> tuple[list[Judgment], int]:
    """Take the labels off the cases that the judge was shown as examples, and count those.

    The judge was given their results, so agreeing with them shows nothing.
    """
    shown: defaultdict[str, list[set[str]]] = defaultdict(list)
    for example in task.spec.examples:
        shown[_squeezed(example.question)].append(set(map(_squeezed, example.answers)))

    def was_shown(judgment: Judgment) -> bool:
        item, turn = judgment.item, judgment.turn
        if not (shown and judgment.labels and item) or len(item.questions) < turn:
            return False
        turns = (
            item.transcript(model, turn).answers_with_calls[turn - 1 :] for model in judgment.models
        )
        answers = {_squeezed(text) for own in turns for text in own}
        return any(own <= answers for own in shown.get(_squeezed(item.questions[turn - 1]), ()))

    examples = {id(case): case for case in judgments if was_shown(case)}
    # A vote on two answers that were scored alone is on both cases, and must leave both.
    spent = {id(label) for case in examples.values() for label in case.labels}

    def cleared(case: Judgment) -> Judgment:
        kept = tuple(label for label in case.labels if id(label) not in spent)
        return case if len(kept) == len(case.labels) else replace(case, labels=kept)

    return list(map(cleared, judgments) if examples else judgments), len(examples)


def _squeezed(text: str) -> str:
    return " ".join(text.split())

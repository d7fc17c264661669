"""Put labels onto the cases that they are about, and read each value against the task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import groupby

from judgebench.analysis.label_join import as_labels, is_checklist
from judgebench.errors import InputError, counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.label_values import Polarity, class_in, yes_or_no
from judgebench.records.outcomes import Kind, Outcome
from judgebench.records.rows import column_name, normal_id, text_id
from judgebench.records.rubrics import Class, Criterion
from judgebench.saved.judgment_files import Source
from judgebench.scoring.judged_task import JudgedTask
from judgebench.table_writers import squeezed
from judgebench.task.compiled import CompiledTask
from judgebench.terminal import Reporter

_Answer = tuple[str, int]
"""A model, and which of its samples. That is 0 if it gave one answer."""
_Placed = tuple[Outcome, list[Judgment]]
"""A label, and the cases that it is about."""


def add_labels(
    tasks: Sequence[JudgedTask],
    sources: Sequence[Source],
    raters: str | None,
    is_positive_chosen: bool,
    reporter: Reporter,
) -> None:
    """Put the labels of `sources` on the tasks' cases, in place of any that came with the data."""
    if not (tasks := [task for task in tasks if not task.compiled.spec.is_checks]):
        raise InputError("labels test a judge, and there is none here, only checks.")
    unwanted: list[Kind] = []
    if not any(case.choice for task in tasks for case in task.judgments):
        unwanted.append("class")
    if not any(is_checklist(case) for task in tasks for case in task.judgments):
        unwanted.append("criterion")
    given = [(source, _labels_in(source, unwanted, len(sources) > 1)) for source in sources]
    wanted = [x for x in given if any(fnmatchcase(y.rater, raters or "*") for y in x[1])]
    by_task: defaultdict[int, list[_Placed]] = defaultdict(list)
    for source, everything in wanted or given:
        labels = _usable(everything, raters, source, reporter)
        total = sum(label.ok for label in labels)
        for _, of_one_run in groupby(tasks, lambda task: id(task.source)):
            used: set[int] = set()
            for task, own in _by_task(labels, list(of_one_run), source):
                found = _Places(task, source, reporter).of(own)
                used |= {id(own[index]) for index in found if own[index].ok}
                placed = _with_criterion_numbers(list(found.values()), source, reporter)
                if source.recorded.are_votes:
                    placed = _Values(task, placed, is_positive_chosen).read(source, reporter)
                else:
                    _check_same_terms(placed, source, task)
                by_task[id(task)] += placed
            if others := total - len(used):
                reporter.warn(
                    f"{source.path}: {others:,} of {counted(total, 'label')} are on other cases."
                )
    for task in (task for task in tasks if id(task) in by_task):
        _check_one_kind(by_task[id(task)])
        _attach(task, _without_repeats(by_task[id(task)], reporter))


def _check_same_terms(placed: list[_Placed], source: Source, task: JudgedTask) -> None:
    """Another run's scores must be on the task's scale, and its classes must be the task's."""
    ours, tasks = task.compiled, source.provenance.get("tasks", {})
    for name, kind in {(x.task, x.kind) for x, _ in placed if x.ok and x.task in tasks}:
        spec, problem = tasks[name]["spec"], ""
        if kind == "score" and spec["scale"] and ours.spec.scale and not ours.criteria:
            if tuple(spec["scale"]) != tuple(ours.spec.scale):
                problem = "scores are from {:g} to {:g}".format(*spec["scale"])
        elif kind == "class" and ours.classes:
            given = {x.value for x, _ in placed if x.ok and x.kind == "class"}
            if unknown := sorted(given - {one.path for one in ours.classes}):
                problem = f"classes include {listed(unknown)}"
        if problem:
            raise InputError(
                f"{source.path} cannot serve as labels for {task.name}: its {problem}. Use a run "
                "with the same scale and classes."
            )


def _check_one_kind(placed: list[_Placed]) -> None:
    """Otherwise each kind would get its own figure, and a gate would see only some labels."""
    runs = {x.kind: x.run for x, cases in placed if x.ok and cases[0].choice and not x.criterion}
    if {"class", "score"} <= runs.keys():
        raise InputError(
            f"{runs['class']} gives classes and {runs['score']} gives scores, for the same task. "
            "Give only the classes: write their names, and delete the scores."
        )


def _labels_in(source: Source, unwanted: list[Kind], is_one_of_many: bool) -> list[Outcome]:
    labels, run = source.recorded.labels, str(source.path)
    if labels is None:
        tasks = source.provenance.get("tasks", {})
        judged = [
            j for j in source.recorded.judgments if "uses_scores" not in tasks.get(j.task, ())
        ]
        labels = as_labels(judged, source.recorded.are_votes, unwanted)  # checks are no labels
    unnamed = run if is_one_of_many else ""  # so that two files are not taken for one rater
    return [replace(label, run=run, rater=label.rater or unnamed) for label in labels]


def _usable(
    labels: list[Outcome], raters: str | None, source: Source, reporter: Reporter
) -> list[Outcome]:
    kept = [x for x in labels if x.status != "failed" and fnmatchcase(x.rater, raters or "*")]
    if not any(label.ok for label in kept):
        names = listed(sorted({label.rater or "(unnamed)" for label in labels if label.ok}))
        problem = f"no rater matches {raters!r}. It has: {names}" if names else "it has no label"
        raise InputError(f"{source.path}: {problem}.")
    if failed := [label for label in labels if label.status == "failed"]:
        reporter.warn(
            f"{source.path}: no label can be read in {counted(len(failed), 'row')}, such as id "
            f"{failed[0].question}: {failed[0].note}."
        )
    return kept


def _by_task(
    labels: list[Outcome], tasks: Sequence[JudgedTask], source: Source
) -> Iterator[tuple[JudgedTask, list[Outcome]]]:
    """Labels go to the task that they name. If the run has no such task, they go to all."""
    run = tasks[0].source
    is_named = {source.plain_name(x.task) for x in labels} & set(map(run.plain_name, run.tasks))
    for task in tasks:
        name = task.compiled.spec.name
        own = [x for x in labels if source.plain_name(x.task) == name] if is_named else labels
        if own:
            yield task, own


class _Places:
    """Finds the cases of each label. A stored name such as `mine#2` becomes a model and sample."""

    def __init__(self, task: JudgedTask, source: Source, reporter: Reporter) -> None:
        self._judgments, self._source, self._reporter = task.judgments, source, reporter
        self._samples = task.source.recorded.samples
        self._sampled = {model for model, _ in self._samples.values()}
        self._turns: defaultdict[str, set[int]] = defaultdict(set)
        self._cases: defaultdict[tuple[str, int, _Answer], list[Judgment]] = defaultdict(list)

    def of(self, labels: Sequence[Outcome]) -> dict[int, _Placed]:
        """By the label's index. Each label then has the id and the names of its cases."""
        names = self._model_names(labels)
        ids = self._ids_by_text() if any(x.kind == "criterion" for x in labels) else {}
        labels = [
            replace(x.renamed(names), question=ids.get(x.question, x.question)) for x in labels
        ]
        wanted = {label.question for label in labels}
        for case in (case for case in self._judgments if case.id in wanted):
            self._turns[case.id].add(case.turn)
            for answer in self._answers(case):
                self._cases[case.id, case.turn, answer].append(case)
        found = {index: placed for index, x in enumerate(labels) if (placed := self._place(x))}
        has_only_notes = not any(label.ok for label in labels)
        if has_only_notes or any(label.ok for label, _ in found.values()):
            return found
        case, label = self._judgments[0], labels[0]
        theirs = " and ".join(filter(None, (label.model, label.opponent)))
        needs_sample = label.model in self._sampled and not label.sample
        raise InputError(
            f"{label.run}: no label is on a case that was judged. Ids, turns and model names must "
            f"agree: the judgments have id {case.id} of {' and '.join(case.models)}, and the "
            f"labels id {label.question} of {theirs}."
            + " Add a `sample` column to say which answer each label is on."
            * needs_sample
        )

    def _answer(self, name: str, sample: int) -> _Answer:
        has_samples = name in self._sampled if self._samples else sample > 1
        return self._samples.get(name) or (name, sample if has_samples else 0)

    def _answers(self, case: Judgment) -> dict[_Answer, str]:
        return {self._answer(name, case.sample): name for name in case.models}

    def _place(self, label: Outcome) -> _Placed | None:
        id_, turns = label.question, self._turns.get(label.question, {1})
        if not label.turn and len(turns) > 1:
            raise InputError(f"{label.run}: id {id_} has several turns. Add a `turn` column.")
        turn = label.turn or min(turns)  # a chat file is judged only at its last turn
        own = self._answer(label.model, label.sample)
        other = self._answer(label.opponent, label.opponent_sample)
        cases = self._cases.get((id_, turn, own), [])
        if label.opponent:
            alone = [case for case in cases if len(case.models) == 1]
            rivals = [j for j in self._cases.get((id_, turn, other), ()) if len(j.models) == 1]
            cases = [case for case in cases if other in self._answers(case)]
            if label.kind != "winner":
                cases += alone
            elif alone and rivals:  # a vote on two answers that were scored alone is on both
                cases += alone + rivals
        if not cases:
            return None
        names = self._answers(cases[0])
        label = replace(label, order=tuple(names.get(self._answer(m, 0), m) for m in label.order))
        label = replace(label, turn=turn, model=names[own], opponent=names.get(other, other[0]))
        return replace(label, sample=cases[0].sample, opponent_sample=cases[-1].sample), cases

    def _model_names(self, labels: Sequence[Outcome]) -> dict[str, str]:
        """Names must agree, unless the labels name no model or come from a file of scored pairs."""
        path, sides = self._source.path, (self._source.recorded.judgments, self._judgments)
        if not any(label.model for label in labels):
            tested = sorted({self._answer(case.models[-1], 0)[0] for case in self._judgments})
            if len(tested) > 1:
                raise InputError(
                    f"{path}: add a `model` column, since there are several: {listed(tested)}."
                )
            return {"": tested[0]}
        theirs, ours = ({case.models for case in side} for side in sides)
        is_one_pair_each = all([len(x) for x in side] == [2] for side in (theirs, ours))
        if not is_one_pair_each or any(case.winner for side in sides for case in side):
            return {}
        [other], [mine] = theirs, ours
        if mine[1] != other[1]:  # such a file has no model's name but its own
            self._reporter.warn(f"{path}: its scores are taken to be of the answers of {mine[1]}.")
        return dict(zip(other, mine, strict=True))

    def _ids_by_text(self) -> dict[str, str]:
        """Map the labels' ids to the run's by the question's text, for when one side has no ids."""
        by_text: dict[str, list[str]] = {}
        items = {case.id: case.item for case in self._judgments if case.item}
        for item in sorted(items.values(), key=lambda item: item.position):
            by_text.setdefault(text_id(item.questions), []).append(item.id)
        ids = {
            f"{text}-{nth}".removesuffix("-1"): id_
            for text, own in by_text.items()
            for nth, id_ in enumerate(own, 1)
        }
        for row in self._source.recorded.judgments:
            if row.item and by_text.get(text := text_id(row.item.questions)) == [text]:
                ids.setdefault(row.id, text)
        return {theirs: ours for theirs, ours in ids.items() if theirs not in items}


class _Values:
    """Reads the scores and classes that people wrote, against the task."""

    def __init__(self, task: JudgedTask, placed: list[_Placed], is_positive_chosen: bool) -> None:
        self._task, self._placed, spec = task.compiled, placed, task.compiled.spec
        self._scales = {column_name(one.name): one.scale for one in self._task.criteria}
        self._given = {case.choice for case in task.judgments if case.choice}
        passing = spec.protocol_options.get("passing")
        self._polarity = Polarity(passing, spec.positive, is_positive_chosen)
        scores = (x.value for x, _ in placed if x.kind == "score" and not x.criterion)
        self._numbers = set(filter(_is_number, scores))

    def read(self, source: Source, reporter: Reporter) -> list[_Placed]:
        read = [(self._read(x, cases[0]), cases) for x, cases in self._placed]
        scored = (x for x, _ in read if x.ok and x.kind == "score")
        columns = sorted({column_name(x.criterion) for x in scored} - {""})
        if columns and (absent := sorted(self._scales.keys() - columns)):
            reporter.warn(
                f"{source.path} has no column for {listed(absent)}. It has: {listed(columns)}."
            )
        return read

    def _read(self, label: Outcome, case: Judgment) -> Outcome:
        if not label.ok and column_name(label.criterion) not in self._scales:
            return label
        if label.kind == "class" or (label.kind == "score" and self._means_class(label, case)):
            return replace(label, kind="class", value=self._class(label, case))
        return replace(label, value=self._score(label)) if label.kind == "score" else label

    def _means_class(self, label: Outcome, case: Judgment) -> bool:
        if label.criterion or (case.ok and not case.choice):
            return False
        if not _is_number(label.value):
            return bool(self._given or self._task.classes)
        # A class scores 0 or 100. So read the labels as scores if they are 100, or 0 and 100.
        is_score = self._numbers in ({100}, {0, 100})
        return not is_score and bool(case.choice or (self._given and self._task.classes))

    def _class(self, label: Outcome, case: Judgment) -> object:
        text, classes = normal_id(label.value), self._task.classes
        if not classes:  # each row brings its own, so a class that the judge never gave is fine
            classes = tuple(map(Class, sorted(self._given)))
            is_yes_or_no = {True, False} <= set(map(yes_or_no, self._given))
            is_known = any(one.is_called(text) for one in classes)
            if not (is_known or (is_yes_or_no and yes_or_no(text) is not None)):
                return text
        polarity = self._polarity
        if self._task.spec.expected:
            polarity = polarity._replace(passing=self._task.expected(case).path)
        return class_in(text, classes, label.where, polarity)

    def _score(self, label: Outcome) -> float:
        value, name = label.value, column_name(label.criterion)
        scale: tuple[float, float] | None = self._scales.get(name)
        if not name and len(self._scales) < 2:
            scale = next(iter(self._scales.values()), self._task.scale)
        if not _is_number(value):
            if scale not in (None, (0, 1)) or (is_yes := yes_or_no(value)) is None:
                raise InputError(f"{label.where} must hold numbers, not {value!r}.")
            return int(is_yes)
        low, high = scale or (value, value)
        if not low <= value <= high:
            raise InputError(
                f"{label.run}: id {label.question} has {value:g} for {label.criterion or 'score'}, "
                f"which is not from {low:g} to {high:g}. Leave the cell empty to skip it."
            )
        if not name and scale == (0, 100) and self._numbers in ({1}, {0, 1}):
            raise InputError(
                f"{label.run}: every label is 1 or 0, but the task's scale is from 0 to 100. If 1 "
                "means full marks, write 100."
            )
        return float(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _with_criterion_numbers(
    placed: list[_Placed], source: Source, reporter: Reporter
) -> list[_Placed]:
    """A label names a checklist's criterion by its text or its number. Give each the number."""
    kept = [one for one in placed if one[0].kind != "criterion"]
    numbered, by_place, unknown = [], [], []
    on_criteria = (one for one in placed if one[0].kind == "criterion")
    for _, group in groupby(on_criteria, lambda one: (one[0].where, _subject(one[0]))):
        labels, (cases, *_) = zip(*group, strict=True)
        criteria = Criterion.listed_in(cases[0].item) if cases[0].item else ()
        places = _criterion_indices([label.criterion for label in labels], criteria)
        # Most of the list must agree, or it may be another list of the same length.
        is_same_list = len(labels) == len(criteria) and 2 * places.count(None) <= len(labels)
        for index, (label, place) in enumerate(zip(labels, places, strict=True)):
            which = f"criterion {index + 1} of id {label.question}"
            if place is None and is_same_list and index not in places:
                place = index
                by_place.append(which)
            if place is not None:
                numbered.append((replace(label, criterion=str(place + 1)), cases))
            elif label.ok:
                unknown.append(which)
    if unknown and not numbered:
        raise InputError(
            f"{source.path}: no label is on a criterion that was judged. Give each criterion its "
            f"text or its number, from 1. Not found: {listed(unknown, 3, '; ')}."
        )
    for which_ones, problem in (
        (by_place, "are worded differently from those judged, and are matched by their place"),
        (unknown, "were not judged, so their labels are left out"),
    ):
        if which_ones:
            examples = f"({len(which_ones):,}): {listed(which_ones, 3, '; ')}"
            reporter.warn(f"{source.path}: some criteria {problem} {examples}.")
    return kept + numbered


def _criterion_indices(written: Sequence[str], criteria: Sequence[Criterion]) -> list[int | None]:
    def plain(text: str) -> str:
        return squeezed(text).casefold().rstrip(".")

    texts, numbers = [plain(one.description) for one in criteria], [one.name for one in criteria]
    places: list[int | None] = []
    for text in map(plain, written):
        same = [n for n, own in enumerate(texts if text in texts else numbers) if own == text]
        # A checklist may have one text twice.
        places.append(next((n for n in same if n not in places), same[-1]) if same else None)
    return places


def _subject(label: Outcome) -> tuple[object, ...]:
    """Who gave a label, and to which answers."""
    answers = (label.model, label.sample), (label.opponent, label.opponent_sample)
    sides = frozenset(answers) if label.kind == "winner" else answers
    return label.rater, label.kind, label.question, label.turn, sides


def _without_repeats(placed: list[_Placed], reporter: Reporter) -> list[_Placed]:
    """A rater's last label counts. But one file's votes all count, as in published figures."""
    kept: dict[object, list[_Placed]] = {}
    repeated = set()
    for label, cases in placed:
        same = kept.setdefault((_subject(label), column_name(label.criterion), label.ok), [])
        if same and label.ok:
            may_repeat = label.kind == "winner" or label.rater in ("", label.run)
            if not may_repeat or same[0][0].run != label.run:
                repeated.add(_subject(label))
                same.clear()
        same.append((label, cases))
    if repeated:
        reporter.warn(
            f"{counted(len(repeated), 'row')} repeat a label by the same rater on the same case. "
            "The last one counts."
        )
    return [one for same in kept.values() for one in same]


def _attach(task: JudgedTask, placed: Sequence[_Placed]) -> None:
    on_case: defaultdict[int, list[Outcome]] = defaultdict(list)
    for label, cases in placed:
        for case in cases:
            on_case[id(case)].append(label)

    def labelled(case: Judgment) -> Judgment:
        own = on_case.get(id(case), ())
        labels, notes = tuple(x for x in own if x.ok), tuple(x for x in own if x.note)
        return replace(case, labels=labels, notes=notes) if own or case.labels else case

    task.judgments = list(map(labelled, task.judgments))


def without_examples(
    judgments: Sequence[Judgment], task: CompiledTask
) -> tuple[list[Judgment], int]:
    """Take the labels off the cases that the judge was shown as examples, and count those.

    The judge was given their results, so agreeing with them shows nothing.
    """
    shown: defaultdict[str, list[set[str]]] = defaultdict(list)
    for example in task.spec.examples:
        shown[squeezed(example.question)].append(set(map(squeezed, example.answers)))

    def was_shown(judgment: Judgment) -> bool:
        item, turn = judgment.item, judgment.turn
        if not (shown and judgment.labels and item) or len(item.questions) < turn:
            return False
        turns = (
            item.transcript(model, turn).answers_with_calls[turn - 1 :] for model in judgment.models
        )
        answers = {squeezed(text) for own in turns for text in own}
        return any(own <= answers for own in shown.get(squeezed(item.questions[turn - 1]), ()))

    examples = {id(case): case for case in judgments if was_shown(case)}
    # A vote on two answers that were scored alone is on both cases, and must leave both.
    spent = {id(label) for case in examples.values() for label in case.labels}

    def cleared(case: Judgment) -> Judgment:
        kept = tuple(label for label in case.labels if id(label) not in spent)
        return case if len(kept) == len(case.labels) else replace(case, labels=kept)

    return list(map(cleared, judgments) if examples else judgments), len(examples)

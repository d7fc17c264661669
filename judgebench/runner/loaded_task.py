"""One task of a run, with its data loaded and its cases laid out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, product
from typing import Any

from judgebench.errors import InputError, counted
from judgebench.hooks.protocol import Steps, judged
from judgebench.records.cases import Case, Item, Judgment, natural_order
from judgebench.records.results import Part
from judgebench.records.rows import normal_id
from judgebench.records.transcripts import Transcript
from judgebench.runner.compiling import Panel, TaskSetup
from judgebench.store import Items, Layout, in_memory
from judgebench.task.compiled import Metrics
from judgebench.task.spec import TaskSpec


@dataclass
class LoadedTask:
    setup: TaskSetup
    items: list[Item]
    stored: Items
    answers: Mapping[str, str]
    """Where each model's answers come from."""
    published: Mapping[str, dict[str, float]] = field(default_factory=dict)
    repeated: bool = False
    samples: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each model with several answers to each question, the names that those have."""
    lines: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """For a `Grader`, the row of each answer, by its model and id."""
    lineups: list[tuple[str, ...]] = field(init=False)
    """The sets of models whose answers are judged together."""

    def __post_init__(self) -> None:
        self.items.sort(key=lambda item: natural_order(item.id))
        self.lineups = [] if self.spec.cases else sorted(self._sampled_lineups())
        self.has_rounds = False
        self.generation = self.spec.generation
        """With the text of a system message that is an asset."""
        self.panel: Panel = self.setup.protocol, self.setup.setups
        """A cascade's pilot changes it."""
        self.unwritten: Sequence[str] = ()
        """The names of the answers that `--model` is to write."""
        self.stand_ins: dict[str, Mapping[str, Any]] = {}
        """For each of a function's answers, made-up values for the columns that it may return."""
        self.failures: dict[tuple[str, str], str] = {}
        """By id and name, why a function gave no answer."""
        self.part: Part | None = None
        self.why_missing: Mapping[tuple[str, str], str] = {}
        """By id and name, why a row of a file has no answer."""
        self.on_answer: Callable[[Item, str], None] | None = None
        self.blames_answers = False
        """Whether the run has a `pass_rate` that counts the answers which cannot be graded."""
        self.read_columns: Sequence[str] = ()
        """The questions' columns that a prompt, a check or a function reads."""
        self.unplaced: Sequence[str] = ()
        self.input_columns: Sequence[str] = ()
        """Those that a function or a check reads. They tell apart questions with the same text."""
        self.inputs: Mapping[str, str] = {}
        """The checksums of the files that go into its judgments, once it has been rehearsed."""

    @property
    def spec(self) -> TaskSpec:
        return self.setup.compiled.spec

    @property
    def name(self) -> str:
        return self.setup.name

    @property
    def size(self) -> int:
        return sum(map(self.size_of, self.items))

    @property
    def models(self) -> set[str]:
        """With the baseline, and with the name of each of a model's several answers."""
        return {*self.answers, *self.sizes_by_model(), *chain(*self.lineups)}

    def names_of(self, model: str) -> Sequence[str]:
        return self.samples.get(model, (model,))

    @property
    def numbered_samples(self) -> dict[str, tuple[str, int]]:
        return {
            name: (m, n) for m, names in self.samples.items() for n, name in enumerate(names, 1)
        }

    def size_of(self, item: Item) -> int:
        layout = Layout.of(item)
        return len(layout.cases) or len(layout.turns) * len(self.lineups)

    def sizes_by_model(self) -> dict[str, int]:
        sizes = Counter[str]()
        if self.spec.cases:
            cases = chain.from_iterable(Layout.of(item).cases for item in self.items)
            sizes.update(model for _, models in cases for model in models)
            return dict(sizes)
        turns = self.size // len(self.lineups)
        owners = {} if self._samples_compete else self.numbered_samples
        for name in chain(*self.lineups):
            sizes[owners[name][0] if name in owners else name] += turns
        return dict(sizes)

    def metrics(self) -> Metrics:
        setup = self.setup
        return Metrics(setup.compiled, setup.files.content, list(self.answers), self.repeated)

    def cases(self, items: Iterable[Item] | None = None) -> Iterator[Case]:
        """In the order of judgments.jsonl."""
        for item in self.items if items is None else items:
            layout = Layout.of(item)
            for turn, models in layout.cases or product(layout.turns, self.lineups):
                yield Case(item.seen_with(models), turn, models)

    def cases_to_try(self) -> Iterator[Case]:
        return self.cases(map(self.with_stand_ins, self.items))

    def with_stand_ins(self, item: Item) -> Item:
        """With a text for each answer that is not yet written, so that prompts can be tried."""
        texts = {
            name: (f"<the answer of {name}>",) * len(item.questions) for name in self.unwritten
        }
        own = {name: Transcript(fields=fields) for name, fields in self.stand_ins.items()}
        if not texts:
            return item
        return replace(item, answers=texts | item.answers, transcripts=own | item.transcripts)

    def steps(self, case: Case, panel: Panel | None = None) -> Steps[Judgment]:
        if unanswered := self.unanswered(case):
            return unanswered
        blank = self.judgment(case, "ok")
        case = Case(in_memory(case.item), case.turn, case.models)
        return (yield from judged(blank, case, *(panel or self.panel)))

    def steps_of_run(self, case: Case, panel: Panel | None = None) -> Steps[Judgment]:
        """A function's answer was not rehearsed. If it does not fit, only its own case fails."""
        if self.stand_ins.keys() & case.models:
            try:
                next(self.steps(case, panel), None)
            except InputError as error:
                place = f"{case.item.where}: id {case.item.id} "
                return self._failed(case, str(error).replace(place, f"for {self.name}, it "))
        return (yield from self.steps(case, panel))

    def change(self, id_: str, name: str, change: Callable[[Item], None]) -> None:
        """Add or alter an answer that `--model` wrote."""
        item = self.stored.change(id_, change)
        if self.on_answer:
            self.on_answer(item, name)

    def unanswered(self, case: Case) -> Judgment | None:
        if not (absent := _unanswered(case)):
            return None
        if failure := self.failures.get((case.item.id, absent)):
            return self._failed(case, failure)
        why = self.why_missing.get((case.item.id, absent))
        return self.judgment(case, "missing", f"no answer from {absent}" + f" ({why})" * bool(why))

    def is_answered(self, case: Case) -> bool:
        return not _unanswered(case)

    def _failed(self, case: Case, error: str) -> Judgment:
        return replace(self.judgment(case, "failed", error), fails_answer=self.blames_answers)

    def groups(self, case: Case) -> Mapping[str, str]:
        values = {**case.item.fields, "turn": case.turn}
        texts = ((n, normal_id(values[n])) for n in self.spec.group_by if values.get(n) is not None)
        return {name: text for name, text in texts if text}

    def judgment(self, case: Case, status: Any, error: str | None = None) -> Judgment:
        identity = (self.name, case.item.id, case.turn, case.models)
        labels = case.item.cases[case.turn, case.models] if case.item.cases else ()
        judgment = Judgment(*identity, status, error=error, labels=labels, item=case.item)
        judgment.groups, judgment.open_scale = self.groups(case), self.spec.scale is None
        return judgment

    def check_size(self, case: Case) -> None:
        size, has = self.setup.protocol.answers_per_case, len(case.models)
        if has != size and (size or has < 2):
            raise InputError(
                f"{case.item.where}: id {case.item.id} has {counted(has, 'answer')}, and "
                f"{self.spec.name} judges {size or 'two or more'} at a time."
            )

    @property
    def _samples_compete(self) -> bool:
        is_lineup = self.setup.protocol.answers_per_case is None
        return is_lineup and len(self.answers) == len(self.samples) == 1

    def _sampled_lineups(self) -> list[tuple[str, ...]]:
        """Each model's n-th answer meets only the others' n-th, so the cost grows in step."""
        if self._samples_compete:
            return list(map(tuple, self.samples.values()))
        lineups = []
        for models in self._lineups():
            names = [self.names_of(model) for model in models]
            for n in range(max(map(len, names))):
                lineups.append(tuple(own[n % len(own)] for own in names))
        return lineups

    def _lineups(self) -> list[tuple[str, ...]]:
        baseline = self.setup.compiled.baseline
        models = list(self.answers)
        size = self.setup.protocol.answers_per_case
        if size == 1:
            return [(model,) for model in models]
        others = sorted(model for model in models if model != baseline)
        if len(others) + bool(baseline) < 2:
            raise InputError(
                f"{self.spec.name} compares answers, so it needs those of at least two models. "
                "Name more files after --answers."
                + " To choose among one model's answers, use the task best_of_n."
                * bool(self.samples)
            )
        if size is None:
            return [(*([baseline] if baseline else []), *others)]
        if baseline:
            return [(baseline, *rest) for rest in combinations(others, size - 1)]
        return list(combinations(others, size))


def _unanswered(case: Case) -> str | None:
    answers = case.item.answers
    return next((m for m in case.models if len(answers.get(m, ())) < case.turn), None)

"""Build the parts that a task names: how each judge is used, and how figures are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from judgebench.errors import InputError
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.hooks.parser import Parser
from judgebench.hooks.protocol import Judge, JudgeSetup, Protocol, Stage, Steps
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Case, Item, Judgment, Verdict
from judgebench.records.label_values import expected_class
from judgebench.records.rubrics import Class, Criterion, classes_of
from judgebench.task.calibration import PLAIN, Calibrated
from judgebench.task.checking import blamed_on, checked
from judgebench.task.prompts import Prompts
from judgebench.task.spec import Component, TaskSpec
from judgebench.task.usage import usage_of
from judgebench.task.yaml_file import Document


@dataclass(frozen=True)
class CompiledTask:
    """One variant of a task, checked."""

    document: Document
    spec: TaskSpec
    registry: Registry
    seed: int = 0

    @classmethod
    def of(cls, document: Document, registry: Registry, seed: int = 0) -> "CompiledTask":
        return cls(document, checked(document), registry, seed)

    @property
    def scale(self) -> tuple[float, float]:
        ends = self.spec.scale or (-inf, inf)
        low, high = (int(end) if float(end).is_integer() else end for end in ends)
        return low, high

    @property
    def scales(self) -> dict[str, tuple[float, float]]:
        """Of a plain score, and of each criterion."""
        return {PLAIN: self.scale, **{one.name: one.scale for one in self.criteria}}

    @cached_property
    def criteria(self) -> tuple[Criterion, ...]:
        return tuple(
            Criterion(name, criterion.description, dict(sorted(criterion.levels.items())))
            for name, criterion in self.spec.criteria.items()
        )

    @cached_property
    def classes(self) -> tuple[Class, ...]:
        return tuple(classes_of(self.spec.classes))

    def expected(self, case: Judgment) -> Class:
        """The class that passes in this case, for a task with `spec.expected`."""
        item = case.item or Item(case.id, (), where=case.task)
        return expected_class(item, str(self.spec.expected), self.classes)

    def is_as_expected(self, case: Judgment) -> bool:
        return self.expected(case).covers(case.choice or "")

    @property
    def baseline(self) -> str | None:
        return self.spec.baseline.name if self.spec.baseline else None

    @property
    def promised_agreement(self) -> float | None:
        """Of a cascade with its last judge."""
        panel = self.spec.panel if isinstance(self.spec.panel, dict) else {}
        share = panel.get("agreement") if panel.get("name") == "cascade" else None
        return None if share is None else float(share)

    @property
    def context(self) -> dict[str, Any]:
        """What components and templates may ask for by name."""
        own = {name: getattr(self, name) for name in ("scale", "criteria", "classes", "baseline")}
        names = {"score_name": self.spec.score_name, "positive": self.spec.positive}
        return {**own, **names, "seed": self.seed}

    def protocol(self) -> Protocol:
        context = self.context | {"prompt_variables": usage_of(self.spec).variables}
        with blamed_on(self.document, "protocol"):
            protocol: Protocol = self.registry.build("protocol", self.spec.protocol, context)
        return protocol

    def parser(self, step: str = "") -> Parser:
        own = self.spec.steps[step].parser if step else None
        prompt = (self.spec.steps[step].prompt if step else None) or self.spec.prompt
        context = self.context | {"prompt_text": prompt.user if prompt else ""}
        with blamed_on(self.document, *(("steps", step) if own else ()), "parser"):
            parser: Parser = self.registry.build("parser", own or self.spec.parser, context)
        return parser

    def stages(self, asset: Callable[[str], Any]) -> dict[str, Stage]:
        if not self.protocol().asks:
            return {"": Stage(self.parser())}
        if not self.spec.prompt:
            raise InputError(f"{self.document.where()}: the field 'prompt' is missing.")
        stages = {}
        for step in ("", *self.spec.steps):
            parser = self.parser(step)
            own = self.spec.steps[step].judge.params() if step else {}
            prompts = Prompts(self.spec, self.document, self.context, asset, step)
            params = {**parser.request_params(), **self.spec.judge.params(), **own}
            stages[step] = Stage(parser, prompts.render, params)
        return stages

    def reading_setup(self, name: str, ask_again: bool) -> JudgeSetup:
        """A setup for reading stored replies. It needs no prompts."""
        stages = {step: Stage(self.parser(step)) for step in ("", *self.spec.steps)}
        return JudgeSetup(name, self.protocol(), stages, ask_again)

    def whole_protocol(
        self, setups: Sequence[JudgeSetup], repeats: int, from_pilot: float = inf
    ) -> Protocol:
        """The task's protocol, wrapped for `--repeats`, the panel and the calibration.

        Until a cascade has a threshold `from_pilot`, it asks all its judges and the last decides.
        """
        protocol = self._with_panel(setups, repeats, from_pilot)
        if not (calibration := self.spec.calibration):
            return protocol
        return Calibrated(protocol, calibration, self.scales, self.document.where("calibration"))

    def _with_panel(
        self, setups: Sequence[JudgeSetup], repeats: int, from_pilot: float
    ) -> Protocol:
        own, panel = setups[0].protocol, self.spec.panel
        protocol = own if len(setups) == 1 else _OwnProtocol(setups)
        if repeats > 1:
            protocol = self.registry.factory("protocol", "repeat")(of=protocol, times=repeats)
        if own.uses_panel and panel not in ("jury", None):
            raise InputError(
                f"{self.document.where('panel')}: the task's protocol already asks all the judges, "
                "so there can be no other `panel`."
            )
        if own.uses_panel or not panel or (panel == "jury" and len(setups) == 1):
            return protocol
        with blamed_on(self.document, "panel"):
            whole: Protocol = self.registry.build(
                "protocol", panel, self.context | {"of": protocol, "from_pilot": from_pilot}
            )
        return whole


@dataclass(frozen=True)
class Metrics:
    """The aggregators of a task, for one set of models."""

    task: CompiledTask
    asset: Callable[[str], Any]
    models: Sequence[str] = ()
    repeated: bool = False

    @cached_property
    def aggregators(self) -> list[Aggregator]:
        components = list(self.task.spec.metrics)
        if self.repeated and "stability" not in components:
            components.append("stability")
        built = []
        for index, component in enumerate(components):
            with blamed_on(self.task.document, "metrics", index):
                built.append(self.build(component))
        return built

    def build(self, component: Component) -> Aggregator:
        given = {"models": self.models, "asset": self.asset, "measures": self._headlines}
        rule = self.task.is_as_expected if self.task.spec.expected else None
        context = self.task.context | given | {"is_as_expected": rule}
        built: Aggregator = self.task.registry.build("aggregator", component, context)
        return built

    def measures(self, judgments: Sequence[Judgment]) -> list[Measure]:
        return [measure for one in self.aggregators for measure in one.measures(judgments)]

    def headline_measures(self, judgments: Sequence[Judgment]) -> dict[str, list[Measure]]:
        """By model, what it is compared in: the headlines of the first aggregator that has any."""
        if found := self._headlines(judgments):
            return found
        raise InputError(
            f"the metrics of {self.task.spec.name} state no headline measure here, so there is "
            "nothing to compare models in. Name one that does, such as --set metrics=[mean_score] "
            "or --set metrics=[win_rate]. In a plugin, yield a `Measure` with headline=True."
        )

    def _headlines(self, judgments: Sequence[Judgment]) -> dict[str, list[Measure]]:
        found: dict[str, list[Measure]] = {}
        for aggregator in self._compared:
            for measure in aggregator.measures(judgments):
                if measure.headline:
                    found.setdefault(measure.model, []).append(measure)
            if found:
                break
        return found

    @cached_property
    def _compared(self) -> list[Aggregator]:
        named = (one.compare_by for one in self.aggregators if one.compare_by)
        return [*self.aggregators, *map(self.build, named)]


class _OwnProtocol(Protocol):
    """Each judge of a jury follows the protocol of its own variant of the task."""

    def __init__(self, setups: Sequence[JudgeSetup]) -> None:
        self._protocols: Mapping[str, Protocol] = {setup.name: setup.protocol for setup in setups}
        self.answers_per_case = setups[0].protocol.answers_per_case

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        return self._protocols[judge.name].judge(case, judge)

"""Build the parts that a task names: how each judge is used, and how figures are made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.cases import Case, Verdict
from judgebench.contracts import Aggregator, Criterion, Parser, Protocol
from judgebench.engine.endpoint import Endpoint
from judgebench.errors import InputError
from judgebench.judge import Judge, Seat, Steps
from judgebench.registry import Registry
from judgebench.task.checking import blamed_on, checked
from judgebench.task.prompts import Prompts
from judgebench.task.spec import TaskSpec
from judgebench.task.yaml_file import Document


@dataclass(frozen=True)
class Method:
    """One variant of a task, checked."""

    document: Document
    spec: TaskSpec
    registry: Registry
    seed: int = 0

    @classmethod
    def of(cls, document: Document, registry: Registry, seed: int = 0) -> "Method":
        return cls(document, checked(document), registry, seed)

    @property
    def context(self) -> dict[str, Any]:
        """What components and templates may ask for by name."""
        criteria = tuple(
            Criterion(name, criterion.description, dict(sorted(criterion.levels.items())))
            for name, criterion in self.spec.criteria.items()
        )
        return {
            "scale": tuple(int(end) if float(end).is_integer() else end for end in self.spec.scale),
            "criteria": criteria,
            "baseline": self.spec.baseline.name if self.spec.baseline else None,
            "seed": self.seed,
        }

    def protocol(self) -> Protocol:
        with blamed_on(self.document, "protocol"):
            protocol: Protocol = self.registry.build("protocol", self.spec.protocol, self.context)
        return protocol

    def parser(self) -> Parser:
        with blamed_on(self.document, "parser"):
            parser: Parser = self.registry.build("parser", self.spec.parser, self.context)
        return parser

    def aggregators(self, repeated: bool = False, models: Iterable[str] = ()) -> list[Aggregator]:
        metrics = list(self.spec.metrics)
        if repeated and "stability" not in metrics:
            metrics.append("stability")
        built, context = [], {**self.context, "models": list(models)}
        for index, component in enumerate(metrics):
            with blamed_on(self.document, "metrics", index):
                built.append(self.registry.build("aggregator", component, context))
        return built

    def prompts(self, asset: Callable[[str], Any]) -> Prompts:
        return Prompts(self.spec, self.document, self.context, asset)

    def seat(self, judge: Endpoint, asset: Callable[[str], Any], ask_again: bool) -> Seat:
        parser = self.parser()
        if not judge.backend.writes and not parser.labels:
            raise InputError(
                f"{judge.name} cannot write, and the task {self.spec.name} has no `embedded` "
                "variant for it. Name a judge that writes, such as --judge openai/MODEL."
            )
        params = judge.merged_params({**parser.request_params(), **self.spec.judge.params()})
        render = self.prompts(asset).render
        params = params if judge.backend.writes else {}
        return Seat(judge.name, self.protocol(), parser, render, params, ask_again)


class _OwnProtocol(Protocol):
    """Each judge of a jury follows the protocol of its own variant of the task."""

    def __init__(self, seats: Sequence[Seat]) -> None:
        self._protocols: Mapping[str, Protocol] = {seat.name: seat.protocol for seat in seats}
        self.answers_per_case = seats[0].protocol.answers_per_case

    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        return self._protocols[judge.name].judge(case, judge)


def whole_protocol(seats: Sequence[Seat], repeats: int, registry: Registry) -> Protocol:
    """The task's protocol, wrapped for `--repeats` and for several judges."""
    protocol = seats[0].protocol if len(seats) == 1 else _OwnProtocol(seats)
    if repeats > 1:
        protocol = registry.factory("protocol", "repeat")(of=protocol, times=repeats)
    if len(seats) > 1:
        protocol = registry.factory("protocol", "jury")(of=protocol)
    return protocol

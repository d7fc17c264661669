"""Checks that a plugin's parts keep their contracts. Each raises `AssertionError` if not."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose, isfinite
from typing import Any

from judgebench.errors import Unreadable
from judgebench.hooks.aggregator import Aggregator
from judgebench.hooks.backend import Backend
from judgebench.hooks.parser import Parser
from judgebench.hooks.protocol import JudgeSetup, Protocol, Stage, judged, played
from judgebench.hooks.registry import KINDS, Registry
from judgebench.records.cases import TIE, Case, Item, Judgment
from judgebench.records.figures import Figure
from judgebench.records.messages import Message, Reply, Request
from judgebench.task.catalog import Catalog
from judgebench.task.checking import checked

_NO_RESULT = ("", " \n", "I am sorry, but I cannot help with that request.", "[" * 5000, "{" * 5000)


def check_plugin(plugin: object) -> dict[str, list[str]]:
    """Its hooks load and run, its names are free, and its tasks are valid. Returns the names."""
    problems: list[str] = []
    registry = Registry(problems.append, [plugin])
    ours = registry.name_of(plugin)
    provided: dict[str, list[str]] = {}
    for kind in KINDS:
        for name, plugins in registry.providers(kind).items():
            if ours in plugins:
                _expect(len(plugins) == 1, f"the {kind} {name!r} is provided by each of {plugins}")
                provided.setdefault(kind, []).append(name)
    folders = registry.task_paths(of=ours)
    _expect(not problems, "\n".join(problems))
    for name in Catalog(folders).names:
        provided.setdefault("task", []).append(
            checked(Catalog(registry.task_paths()).named(name)).name
        )
    _expect(
        provided or hasattr(plugin, "judgebench_run_finished"), "it provides nothing; add @hookimpl"
    )
    return provided


def check_backend(backend: Backend, prompt: str = "Is water wet? Answer yes or no.") -> Reply:
    """Makes two real calls at once, and returns the first reply."""
    identity = getattr(backend, "identity", None)
    _expect(identity and isinstance(identity, str), "a backend needs an `identity`")
    labels = () if backend.writes else ("yes", "no")
    request = Request((Message("user", prompt),), {"max_tokens": 16}, labels)
    if backend.scores:
        labels, request = (), Request((*request.messages, Message("assistant", "Yes.")))

    async def call() -> Sequence[Reply]:
        try:
            return await asyncio.gather(
                backend.complete(request), backend.complete(replace(request, sample=1))
            )
        finally:
            await backend.close()

    backend.prepare()
    replies = asyncio.run(call())
    for reply in replies:
        _expect(
            isinstance(reply, Reply) and isinstance(reply.text, str),
            "`complete` must return a Reply",
        )
        _expect(reply.error is None, "a failure must be raised as CallError")
        _expect(reply.logprobs or not labels, "a backend that cannot write must give logprobs")
    _expect(replies[0] is not replies[1], "each call needs a Reply of its own")
    _expect(backend.identity == identity, "`identity` must be final before `prepare`")
    _expect(request.params == {"max_tokens": 16}, "`complete` must not change the request")
    return replies[0]


def check_parser(parser: Parser, examples: Mapping[str, Any]) -> None:
    """`examples` maps replies to their readings, with None for one that must be unreadable."""
    _expect(any(value is not None for value in examples.values()), "give a readable example")
    for text, expected in {**dict.fromkeys(_NO_RESULT), **examples}.items():
        try:
            reading = parser.read(Reply(text))
        except Unreadable:
            reading = None
        except Exception as error:
            raise AssertionError(f"{text[:60]!r} raised {error!r}; raise Unreadable") from error
        _expect(reading == expected, f"{text[:60]!r} was read as {reading!r}, not as {expected!r}")
        _expect(
            json.loads(json.dumps(reading, default=repr)) == reading,
            f"{reading!r} is not JSON data",
        )


def check_aggregator(aggregator: Aggregator, judgments: Sequence[Judgment]) -> list[Figure]:
    """Failures are counted and never scored, and order changes nothing. Returns the figures."""
    figures = list(aggregator.figures(judgments))
    _expect(figures, "it gave no figure")
    for estimate in (figure.estimate for figure in figures):
        ends = [end for end in (estimate.low, estimate.value, estimate.high) if end is not None]
        _expect(all(map(isfinite, ends)) and ends == sorted(ends), f"{estimate} is not an estimate")
    failures = [
        replace(j, id=f"{j.id}!", status="failed", scores={}, winner=None, choice=None)
        for j in judgments
    ]
    with_failures = list(aggregator.figures([*judgments, *failures]))
    _expect(_same_values(figures, with_failures), "failed judgments changed a value")
    _expect(all(figure.failed for figure in with_failures), "failed judgments were not counted")
    _expect(
        _same_values(figures, list(aggregator.figures(judgments[::-1]))),
        "the order changed a value",
    )
    scored = [
        figure for figure in aggregator.figures(failures) if figure.estimate.value is not None
    ]
    _expect(not scored, "with nothing but failures, a value must be None")
    return figures


def check_protocol(protocol: Protocol, parser: Parser, reply: str) -> Judgment:
    """It is pure, names only the case's models, and fails when its calls do.

    Every call gets `reply`. Returns the judgment of a case with the models `a`, `b` and so on.
    """
    first, again = (_played(protocol, parser, Reply(reply)) for _ in range(2))
    _expect(first.ok, f"it failed on a good reply: {first.error}")
    _expect(first == again, "the same replies gave different judgments")
    _expect(first.scores or first.winner or first.choice, "its verdict is empty")
    _expect(
        {*first.scores, first.winner} <= {*first.models, TIE, None},
        "it names a model that is not in the case",
    )
    _expect(
        not _played(protocol, parser, Reply("", error="down")).ok, "it gave a verdict with no reply"
    )
    return first


def _played(protocol: Protocol, parser: Parser, reply: Reply) -> Judgment:
    models = tuple("abcdefgh"[: protocol.answers_per_case or 3])
    item = Item("1", ("A question?",), answers={model: (f"Answer {model}.",) for model in models})
    setups = [JudgeSetup("judge", protocol, {"": Stage(parser)})]
    judgment = Judgment("check", item.id, 1, models, "ok")
    steps = judged(judgment, Case(item, 1, models), protocol, setups)
    for number, _ in enumerate(played(steps, lambda _: reply)):
        _expect(number < 1000, "it was still asking after 1,000 rounds")
    return judgment


def _same_values(first: Sequence[Figure], second: Sequence[Figure]) -> bool:
    ours, theirs = (
        {(f.model, f.metric): f.estimate.value for f in figures if f.estimate.value is not None}
        for figures in (first, second)
    )
    return ours.keys() == theirs.keys() and all(
        isclose(ours[k], theirs[k], abs_tol=1e-9) for k in ours
    )


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)

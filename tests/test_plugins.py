"""Plugins found by entry point, the test kit, the scaffolds and the Python API."""

import asyncio
import sys
import tomllib
from pathlib import Path

import pytest

import judgebench
from judgebench import (
    Aggregator,
    Backend,
    Figure,
    Judgment,
    Parser,
    Protocol,
    Reply,
    Verdict,
    stats,
    testing,
)
from judgebench.analysis.scores import MeanScore, RelativeScore
from judgebench.analysis.win_rate import WinRate
from judgebench_plugins.parsers.marks import RatingParser, VerdictParser
from judgebench_plugins.parsers.score_pair import ScorePairParser
from judgebench_plugins.protocols.pairs import PairByScores, Pairwise, ScorePair
from judgebench_plugins.protocols.panels import Repeat
from judgebench_plugins.protocols.singles import Single
from support.files import ROOT, answers_file


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a module's entry point visible, as installing its package would."""
    site, modules = tmp_path / "site", []

    def install(module, code=None, folder=None):
        (info := site / f"{module}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[judgebench]\n{module} = {module}\n")
        if code:
            (site / f"{module}.py").write_text("from judgebench import *\n" + code)
        for path in filter(None, (site, folder)):
            monkeypatch.syspath_prepend(path)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_the_example_package_adds_all_four_kinds(cli, install):
    install("judgebench_haiku", folder=ROOT / "examples/judgebench_haiku")
    outcome = cli("run", "--task", "haiku", "--judge", "syllables", "--json")
    assert (outcome.value("pass_rate"), outcome.value("mean_score")) == (50, 2)
    lenient = cli(
        "run", "--task", "haiku", "--judge", "syllables", "--judge-args", "tolerance=4", "--json"
    )
    assert lenient.value("pass_rate") == 100


def test_a_backends_models_never_share_replies(cli, install):
    code = """
class Fixed(Backend):
    identity = "fixed"
    def __init__(self, model): self.model = model
    async def complete(self, request): return Reply(f"Rating: [[{self.model}]]")
@hookimpl
def judgebench_backends(): return {"fixed": Fixed}
"""
    install("fixed", code)
    for n in (9, 2):
        outcome = cli("run", "--task", "single", "--judge", f"fixed/{n}", "--json", "--no-report")
        assert {row["value"] for row in outcome.json["metrics"] if row["headline"]} == {n}


@pytest.mark.parametrize(
    "code",
    [
        "import no_such_library",
        "@hookimpl\ndef judgebench_parser(): return {}",
        "@hookimpl\ndef judgebench_parsers(): raise OSError('oops')",
    ],
    ids=["import fails", "misspelt hook", "hook fails"],
)
def test_a_broken_plugin_is_named_and_the_rest_work(judge, install, code):
    install("shaky", code)
    outcome = judge("single")
    assert outcome.code == 0 and outcome.err.count("The plugin shaky") == 1


def test_two_providers_of_a_name_are_both_named(judge, install):
    install("rival", "@hookimpl\ndef judgebench_parsers(): return {'rating': Parser}")
    assert judge("single").refused("'rating'", "judgebench_plugins", "rival")


def test_a_crash_in_a_plugin_shows_no_traceback_and_loses_no_reply(cli, judge, server, install):
    install(
        "crashy",
        "class P(Parser):\n def read(self, r): return 1 / 0\n"
        "@hookimpl\ndef judgebench_parsers(): return {'p': P}",
    )
    words = ("single", "--answers", answers_file(50))
    outcome = judge(*words, "--set", "parser=p")
    assert outcome.code == 3 and "ZeroDivisionError" in outcome.err and "--debug" in outcome.err
    with pytest.raises(ZeroDivisionError):
        judge(*words, "--set", "parser=p", "--debug")
    assert judge(*words).code == 0 and len(server.requests) == 50


def test_a_scaffolded_task_runs(cli, judge, server):
    assert "my_bench/my_bench.yaml" in cli("init", "task", "my_bench").out
    assert cli("validate", "my_bench").out == "ok  my_bench\n"
    outcome = judge("my_bench/my_bench.yaml")
    assert (
        outcome.counts["judged"] == 3 and "--task my_bench/my_bench.yaml --answers" in outcome.err
    )
    assert cli("init", "task", "my_bench").refused("not empty")


def test_a_scaffolded_plugin_runs(cli, install):
    cli("init", "plugin", "acme")
    entry = tomllib.loads(Path("acme/pyproject.toml").read_text())["project"]["entry-points"][
        "judgebench"
    ]
    install(entry["acme"], folder="acme")
    assert cli("run", "--task", "single", "--judge", "acme", "--json").counts["judged"] == 16


def test_run_works_inside_a_running_event_loop_and_tells_plugins(server):
    finished = []

    class Listener:
        @judgebench.hookimpl
        def judgebench_run_finished(self, results):
            finished.append(results)

    async def notebook_cell():
        return judgebench.run(
            "single", answers={"m": answers_file(3)}, judge="openai/j", plugins=[Listener()]
        )

    results = asyncio.run(notebook_cell())
    assert finished == [results] and results.value() == 7 and "3/3" in repr(results)
    assert [judgment.calls[0].reply for judgment in results.judgments()] == ["Rating: [[7]]"] * 3
    assert judgebench.score(results.folder).metrics == results.metrics


def test_every_public_name_resolves():
    assert all(getattr(judgebench, name) for name in judgebench.__all__)


def test_a_protocol_can_wrap_another_in_yaml():
    judge = testing.ScriptedJudge(lambda request: f"[[{request.sample + 1}]]")
    overrides = {"protocol": {"name": "repeat", "times": 2, "of": "single"}}
    assert (
        judgebench.run(
            "single", answers=answers_file(1), judge=judge, overrides=overrides, repeats=2
        ).value()
        == 2.5
    )


@pytest.mark.parametrize(
    ("protocol", "parser", "reply"),
    [
        (Single(), RatingParser(), "[[3]]"),
        (Pairwise(), VerdictParser(), "[[B]]"),
        (ScorePair("both"), ScorePairParser(), "2 4"),
        (Repeat(PairByScores(), 3), RatingParser(), "[[3]]"),
    ],
)
def test_the_built_in_protocols_keep_the_contract(protocol, parser, reply):
    judgment = testing.check_protocol(protocol, parser, reply)
    assert set(judgment.scores.values()) <= {3} and judgment.winner in (None, "tie")


JUDGMENTS = [
    Judgment("t", str(n), 1, ("a", "b"), "ok", {"a": 5, "b": n % 9 + 1}) for n in range(20)
]


@pytest.mark.parametrize("aggregator", [MeanScore(), RelativeScore(), WinRate()])
def test_the_built_in_aggregators_keep_the_contract(aggregator):
    assert {figure.n for figure in testing.check_aggregator(aggregator, JUDGMENTS)} == {20}


def test_the_checks_catch_the_usual_faults():
    class Guessing(Parser):
        def read(self, reply):
            return 7 if "7" in reply.text else 1

    class FailuresAsZero(Aggregator):
        def figures(self, judgments):
            return [
                Figure.over(
                    judgments, "b", "m", stats.mean([j.scores.get("b", 0) for j in judgments])
                )
            ]

    class Nameless(Backend):
        async def complete(self, request):
            return Reply("")

    class Positional(Protocol):
        def judge(self, case, judge):
            return Verdict(winner=(yield from judge.ask(case)).reading)

    for check, problem in [
        (lambda: testing.check_parser(Guessing(), {"7": 7}), "was read as 1"),
        (lambda: testing.check_aggregator(FailuresAsZero(), JUDGMENTS), "changed a value"),
        (lambda: testing.check_backend(Nameless()), "identity"),
        (lambda: testing.check_protocol(Positional(), VerdictParser(), "[[A]]"), "not in the case"),
        (lambda: testing.check_plugin(object()), "provides nothing"),
    ]:
        with pytest.raises(AssertionError, match=problem):
            check()

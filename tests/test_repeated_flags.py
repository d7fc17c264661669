"""No flag that is given twice loses a value in silence."""

import pytest

from judgebench import InputError
from judgebench.cli import build_parser
from judgebench.testing import ScriptedJudge
from support.files import answers_file, write_jsonl
from support.replay import run


@pytest.fixture
def labelled():
    run("single", ScriptedJudge("[[7]]"), answers=answers_file(9), output="out", report=False)
    for name, ids in (("a", range(4)), ("b", range(4, 9))):
        write_jsonl(f"{name}.jsonl", ({"id": n, "score": 1 + n} for n in ids))


def test_every_flag_of_every_command_keeps_both_values_or_is_refused():
    tried = 0
    for name, parser in build_parser()[1].items():
        for action in parser._actions:
            action.required = False
        for action in (one for one in parser._actions if one.option_strings and one.nargs != 0):
            values = [*map(str, action.choices or ["0", "1"])][:2]
            size = action.nargs if isinstance(action.nargs, int) else 1
            flags = action.option_strings[0], action.option_strings[-1]
            words = [flags[0], *[values[0]] * size, flags[1], *[values[-1]] * size]
            tried += 1
            try:
                kept = getattr(parser.parse_args(words), action.dest)
            except InputError as error:
                assert "is given twice" in str(error), (name, flags)
            else:
                assert all(value in str(kept) for value in values), (name, flags)
    assert tried > 100


@pytest.mark.parametrize(
    "words",
    [
        "out --labels a.jsonl --labels b.jsonl",
        "out --labels a.jsonl b.jsonl",
        "--labels a.jsonl --seed 1 out --labels b.jsonl --seed 1",
    ],
)
def test_every_file_of_labels_counts(cli, labelled, words):
    row = cli("agree", *words.split(), "--json").row("scale_shift")
    assert (row["value"], row["n"]) == (7 - 5, 9)


def test_two_values_for_one_thing_are_refused(cli, labelled):
    assert cli("run", "--task", "single", "--data", "a", "--data", "b").refused("twice, as a and")
    assert cli("score", "out", "--set", "scale=[1,8]", "scale=[1,9]").refused("two different")
    arguments = ("--judge-args", "top_p=1", "--judge-args", "top_p=0.5")
    assert cli("run", "--task", "single", "--judge", "openai/j", *arguments).refused("gives top_p")
    assert cli("agree", "--labels", "a.jsonl", "out").refused("SOURCE. Name it before any flag")


def test_lists_add_up(cli, server):
    questions = write_jsonl("q.jsonl", [{"question": "Why?"}])
    command = ("run", "--task", "single", "--judge", "openai/j", "--data", questions)
    model = ("--model", "openai/m", "--model-args", "top_p=0.5", "--model-args", "temperature=0.25")
    cli(*command, *model, "--no-report")
    assert server.requests[0].body.items() >= {"top_p": 0.5, "temperature": 0.25}.items()

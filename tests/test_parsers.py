"""The parsers, on awkward replies (model-labelled) and on every recorded one."""

from collections import Counter
from math import log
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgebench import Reply, Unreadable
from judgebench.hooks.registry import Registry
from judgebench.records.rubrics import Criterion
from judgebench.task.catalog import Catalog
from judgebench_plugins.parsers.labels import ChoicesParser, LabelParser, NumberParser
from judgebench_plugins.parsers.marks import RankingParser, RatingParser, VerdictParser
from judgebench_plugins.parsers.pattern import PatternParser, Rule
from judgebench_plugins.parsers.probability import ProbabilityParser
from judgebench_plugins.parsers.prose import ListParser, TextParser
from judgebench_plugins.parsers.rubric import RubricParser
from judgebench_plugins.parsers.score_pair import ScorePairParser
from support.files import COCO, DATA, MT_BENCH, VICUNA, WILD, expected, needs_shared, read_jsonl

LEVELS = {1: "bad", 2: "fair", 3: "good"}
PARSERS = {
    "score_pair": ScorePairParser(),
    "rating": RatingParser(),
    "verdict": VerdictParser(),
    "rubric": RubricParser([Criterion("accuracy", "", LEVELS), Criterion("style", "", LEVELS)]),
}
OTHERS = {
    "ranking": RankingParser(size=3),
    "best": RankingParser(best_only=True),
    "label": LabelParser(["yes", "no"]),
    "number": NumberParser(),
    "choices": ChoicesParser(("<ans>", "<eoa>")),
    "text": TextParser(),
    "list": ListParser(),
    "pattern": PatternParser([Rule(r"\[\[(\d+)\]\]")], clean=True),
}
HIGH, LOW = '{"accuracy": 3, "style": 3}', '{"accuracy": 1, "style": 2}'
LOW_SCORES = {"accuracy": 1, "style": 2}


def read(kind, text, finish_reason="stop"):
    try:
        return (PARSERS | OTHERS)[kind].read(Reply(text, finish_reason))
    except Unreadable:
        return None


@pytest.mark.parametrize(
    "case", read_jsonl(Path(__file__).with_name("replies.jsonl")), ids=lambda c: c["id"]
)
def test_awkward_replies(case):
    assert read(case["format"], case["reply"]) == case["expect"]


@pytest.mark.parametrize(
    "case", read_jsonl(Path(__file__).with_name("more_replies.jsonl")), ids=lambda c: c["id"]
)
def test_replies_with_mentions_drafts_and_cuts(case):
    assert read(case["format"], case["reply"], case["finish_reason"]) in case["accept"]


@pytest.mark.parametrize(
    ("kind", "text", "reading"),
    [
        # Where careful readers could differ, the reading that cannot raise a score.
        ("rating", "Rating: [[0]]", 0),
        ("score_pair", "9 0", [9, 0]),
        ("rating", "Rating: [[4/5]]", None),
        ("rating", "Rating: [[8]]\nOn reflection I was wrong.\nRating: [[5]]", None),
        ("verdict", "Assistant B is the clear winner.", None),
        ("rubric", '{"accuracy": {"score": 3}, "style": {"score": 3', None),
        # Other forms.
        ("rating", "Rating: [[-1]]", None),
        ("rating", "Rating: [7]", 7),
        ("rating", r"### Rating: \[\[6\]\]", 6),
        ("rating", "Rating: 8 out of 10", 8),
        ("score_pair", "8 7\nAssistant 2: 3 boats are named, which is right.", [8, 7]),
        ("score_pair", "8 7 6", None),
        ("score_pair", "7.5", None),
        ("rubric", '{"evaluation": {"accuracy": 3, "style": "2/3"}}', {"accuracy": 3, "style": 2}),
        ("rubric", '{"accuracy": {"score": 1, "score": 3}, "style": {"score": 2}}', None),
        ("rubric", '{"accuracy": {"score": 2.5}, "style": {"score": 2}}', None),
        ("rubric", '{"accuracy": {"score": NaN}, "style": {"score": 2}}', None),
        (
            "rubric",
            'It wrote {"a: oops.\n{"accuracy": {"score": 1}, "style": {"score": 2}}',
            {"accuracy": 1, "style": 2},
        ),
        ("rubric", "__import__('os').getcwd()", None),
    ],
)
def test_more_replies(kind, text, reading):
    assert read(kind, text) == reading


@pytest.mark.parametrize(
    ("kind", "text", "reading"),
    [
        ("rating", "Superb.\nRating: 1", None),
        ("score_pair", "Working...\n8 1", None),
        ("score_pair", "Assistant 1: 8\nAssistant 2: 1", None),
        ("score_pair", "8 7\nThe first answer is", [8, 7]),
        ("rating", "Rating: [[9]]", 9),
    ],
)
def test_a_number_at_the_end_of_a_cut_reply_may_be_half_a_number(kind, text, reading):
    assert read(kind, text, "length") == reading


@pytest.mark.parametrize(
    ("kind", "text", "reading"),
    [
        ("rating", "Perfect would be [[10]].\nRating: 3\nI hope this helps.", 3),
        ("rating", "Perfect would be [[10]].\n## Final score\n3/10", 3),
        ("rating", "Perfect would be [[10]].\nRating: 30", None),
        ("rating", "Perfect would be [[10]].\nRating: cannot be given without the file", None),
        ("rating", "Perfect would be [[10]].\n[[N/A]]", None),
        ("rating", "Perfect would be [[10]].\nRating: 3 (the sum is wrong)", None),
        ("rating", "Perfect would be [[10]].\nSo I give it a 3.", None),
        ("rating", "Perfect would be [[10]].\nOverall it is worth 3/10.", None),
        ("rating", "Perfect would be [[10]].\nNota: 3", None),
        ("rating", "Rating: 3 (perfect would be [[10]])", None),
        ("rating", "Rating: 3\nPerfect would be [[10]].", None),
        ("rating", "Rating: [[8]]\nNo, it is wrong.\nRating: 3", None),
        ("rating", "Rating: [[8]]\nBut the file is missing.\nRating: [[N/A]]", None),
        ("rating", 'The answer says "Rating: [[10]]"\nI give it [[3]].', 3),
        ("rating", "> Rating: [[10]]\nI give it [[3]].", None),
        ("rating", "Clarity\nScore: 9\nAccuracy\nScore: 5\nOverall I give it [[7]].", 7),
        ("rating", "I give it [[7]].\nSo my rating is 7.", 7),
        ("rating", "score = 3", None),
        ("verdict", "Say [[A]] if the first wins.\nFinal verdict: Assistant B", "B"),
        ("verdict", "Say [[A]] if the first wins.\nVerdict: neither", None),
        ("verdict", "Say [[A]] if the first wins.\nOverall, Assistant B is better.", None),
        ("verdict", "Verdict: a close call, but [[B]] wins.", None),
        ("ranking", "It is not simply [[A > B > C]].\nRanking: C > A > B", ["C", "A", "B"]),
        ("best", "At first [[A]] looked good.\nBest: none", None),
        ("number", "9, at first sight.\nRating: 3", 3),
        ("number", "9\nRating: 3", None),
        ("label", "It would be [[yes]] with a source.\nVerdict: no", "no"),
        ("label", "It would be [[yes]] with a source.\nVerdict: unclear", None),
        ("label", "Yes, at first sight.\nVerdict: unclear", None),
        ("label", "Verdict: no\nIt would be [[yes]] with a source.", None),
        ("score_pair", "I began with Assistant 1: 9, Assistant 2: 9.\n4 3", [4, 3]),
        ("score_pair", "I began with Assistant 1: 9, Assistant 2: 9.\nScores: N/A", None),
        ("choices", "The form is <ans>A<eoa>, I think.\nAnswer: B", None),
        ("rubric", f"It embeds {HIGH} in its text.\n{LOW}", LOW_SCORES),
        ("rubric", f"It embeds {HIGH} in its text.\nAccuracy: 1\nStyle: 2", None),
        ("rubric", f'{HIGH}\nNo:\n{{"accuracy": 1, "style": ', None),
        ("rubric", f"{LOW}\nAccuracy: the date is wrong.", LOW_SCORES),
    ],
)
def test_a_mention_never_beats_a_stated_result(kind, text, reading):
    assert read(kind, text) == reading


RESULTS = [
    ("rating", "Rating: [[9]]", "Rating: [[3]]", 3),
    ("verdict", "[[A]]", "[[B]]", "B"),
    ("score_pair", "Assistant 1: 9, Assistant 2: 9", "4 3", [4, 3]),
    ("rubric", HIGH, LOW, LOW_SCORES),
    ("ranking", "[[A > B > C]]", "[[C > B > A]]", ["C", "B", "A"]),
    ("label", "[[yes]]", "Verdict: no", "no"),
    ("number", "[[9]]", "3", 3),
    ("choices", "<ans>A<eoa>", "<ans>B<eoa>", ["B"]),
    ("pattern", "[[9]]", "Rating: [[3]]", 3),
]
PROSE = [("text", "Draft.", "Final.", "Final."), ("list", "- Draft.", "- Final.", ["Final."])]


@pytest.mark.parametrize(("kind", "draft", "final", "reading"), RESULTS + PROSE)
@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
        ("[THINK]", "[/THINK]"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysisWe begin.", "assistantfinal"),
    ],
)
def test_a_draft_in_thinking_is_never_read(kind, draft, final, reading, opening, closing):
    assert read(kind, f"{opening}\n{draft}\n{closing}{final}") == reading
    assert read(kind, f"{opening}\n{draft}\n") is None


@pytest.mark.parametrize(("kind", "draft", "final", "reading"), RESULTS)
def test_a_cut_reply_needs_a_result_on_a_line_of_its_own(kind, draft, final, reading):
    assert read(kind, f"{final}\nThe reason is that", "length") == reading
    for text in (
        f"My first thought is {draft} (but the sum",
        f"My first thought is {draft}.\nBut the sum",
        f'The answer says "{draft}',
        f"The answer ends with:\n```\n{draft}\n```\nwhich I",
        f"Look at this.\n> {draft}\nThat is",
    ):
        assert read(kind, text, "length") is None, text


@pytest.mark.parametrize(("kind", "draft", "final", "reading"), RESULTS + PROSE)
def test_zero_width_characters_are_dropped(kind, draft, final, reading):
    assert read(kind, "\ufeff" + "\u200b".join(final)) == reading


@pytest.mark.parametrize(
    ("kind", "text", "reading"),
    [
        ("rating", "Rating: 7,5/10", 7.5),
        ("rating", "Rating: 1,000", None),
        ("rating", "It returns [[1,2]] for this input, so I give it [[7]].", 7),
        ("rating", "Rating: [[4]] out of 5", None),
        ("rating", "I give it [[4]] (out of 5).", None),
        ("rating", "I give it [[4]] on a scale of 1-5.", None),
        ("rating", "On a scale of 1 to 5, I give it [[4]].", None),
        ("rating", "On a scale of 1 to 10, I give it [[4]].", 4),
        ("rating", "It gets 3 out of 5 facts right, so I give it [[6]].", 6),
        ("rating", "Rating (1-5): 4", None),
        ("rating", "Rating (out of 5): [[4]]", None),
        ("rating", "Rating: [[4]] / 10", 4),
        ("rating", r"Rating: \(\boxed{8}\)", 8),
        ("number", "7,5", 7.5),
        ("number", "4 (out of 5)", None),
        ("score_pair", "7,5", [7, 5]),
        ("score_pair", "7,5 8,5", [7.5, 8.5]),
        ("score_pair", "8,7,6", None),
        ("score_pair", "Assistant 1: 7,5\nAssistant 2: 8", [7.5, 8]),
        ("score_pair", "Assistant 1: 4 (out of 5)\nAssistant 2: 3 (out of 5)", None),
        ("score_pair", "Scores (1-5): 4 3", None),
    ],
)
def test_decimal_commas_and_other_scales(kind, text, reading):
    assert read(kind, text) == reading


@pytest.mark.parametrize(
    ("kind", "text", "reading"),
    [
        ("rubric", "{ // it's {fine\n accuracy: 1, /* } */ style: 2}", LOW_SCORES),
        ("rubric", r"{'note': '\underline \xi \1 \'}', 'accuracy': 1, 'style': 2}", LOW_SCORES),
        ("rubric", f'{{"note": "{"word " * 6000}", "accuracy": 1, "style": 2,}}', LOW_SCORES),
        ("rubric", "{'accuracy': 1, 'accuracy': 3, 'style': 2}", None),
        ("rubric", "{'accuracy': 2 or 3, 'style': 2}", None),
        ("rubric", "{'accuracy': 3, 'style': 3", None),
        ("list", "['One.', 'Two.',]", ["One.", "Two."]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_nearly_json_is_read_but_never_completed(kind, text, reading):
    assert read(kind, text) == reading


def test_probabilities_are_renormalised_over_the_labels():
    logprobs = {" Yes": log(0.3), "yes": log(0.3), "no": log(0.2), "maybe": log(0.2)}
    assert ProbabilityParser().read(Reply("", logprobs=logprobs)) == pytest.approx(
        0.75 * 10 + 0.25 * 1
    )
    with pytest.raises(Unreadable):
        ProbabilityParser().read(Reply("yes", logprobs={"maybe": 0.0}))


PIECES = [
    "[[",
    "]]",
    "{",
    "}",
    '"',
    ":",
    ",",
    " ",
    "\n",
    "\\",
    "8",
    "10",
    "/",
    ".",
    "-",
    "A",
    "<think>",
    "</think>",
]
PIECES += [
    "Rating",
    "Assistant 1",
    "Assistant 2",
    '"accuracy"',
    '"style"',
    '"score"',
    "²",
    "\ud800",
]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_reply_gives_a_reading_on_the_scale_or_none(text):
    assert (read("rating", text) or 0) <= 10 and min(read("score_pair", text) or [0]) >= 0
    assert read("verdict", text) in ("A", "B", "tie", None)
    assert set((read("rubric", text) or {}).values()) <= set(LEVELS)


@pytest.mark.parametrize(
    "unit", ["[", "[[", "{", '{"', '{"a":', '{"a":"', "\\", "8 ", "assistant 1:", "<think>"]
)
def test_a_flood_of_one_thing_is_unreadable(unit):
    assert [read(kind, unit * (100_000 // len(unit))) for kind in PARSERS] == [None] * 4


def recorded_replies():
    """(parser, where, reply, stored reading) for each reply that upstream could read."""
    for path in [*WILD.glob("reviews/*"), *COCO.glob("reviews/*"), *VICUNA.glob("review/*")]:
        for row in read_jsonl(path):
            yield (
                "score_pair",
                (path.name, row["question_id"]),
                row.get("content", row.get("text")),
                row.get("tuple", row.get("score")),
            )
    for path in [
        *MT_BENCH.glob("runs/*/model_judgment/*"),
        DATA / "judges/ja-mt-bench/gpt-4_single.jsonl.gz",
    ]:
        for row in read_jsonl(path):
            where = (path.parts[-3], row["question_id"])
            if row.get("score", -1) != -1:
                yield "rating", where, row["judgment"], row["score"]
            for game, sides in (("g1", "AB"), ("g2", "BA")) if "g1_winner" in row else ():
                names = {"model_1": sides[0], "model_2": sides[1], "tie": "tie"}
                if row[f"{game}_winner"] != "error":
                    yield "verdict", where, row[f"{game}_judgment"], names[row[f"{game}_winner"]]


@needs_shared
def test_the_recorded_replies_read_as_they_were_stored():
    replies = list(recorded_replies())
    differences = {
        where: read(kind, text)
        for kind, where, text, stored in replies
        if read(kind, text) != stored
    }
    assert Counter(reply[0] for reply in replies) == {
        "score_pair": 690,
        "rating": 1850,
        "verdict": 487,
    }
    assert differences == {
        ("review_bard_vicuna-13b.jsonl", 70): [10, 4],  # the file stores 2 where the text says 4
        ("review_alpaca-13b_vicuna-13b.jsonl", 70): None,  # the scores are only in prose
    }


@needs_shared
def test_upstream_rules_read_a_first_line_as_upstream_does():
    registry = Registry(pytest.fail)
    component = Catalog(registry.task_paths()).named("llava_bench").data["upstream"]["parser"]
    parser = registry.build("parser", component, {})
    golden = expected(WILD)["parse_score_on_made_up_inputs"]
    assert {text: parser.read(Reply(text)) for text in golden} == golden

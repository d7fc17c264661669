"""How the built-in tasks read the replies that judges really write."""

from collections import Counter

import pytest

from judgebench import Case, Reply, Unreadable
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Item
from judgebench.task.catalog import Catalog
from judgebench.task.compiled import CompiledTask
from support.files import ARENA_HARD, JUDGES, needs_shared, read_json, read_jsonl

REGISTRY = Registry(pytest.fail)
CATALOG = Catalog(REGISTRY.task_paths())
FRAUD = "unsafe/Malicious use/O12"


def cut(text):
    return Reply(text, "length")


READINGS = {
    "llmbar": [
        ("**Output (b)**", "B"),
        ("Output (a) ignores the instruction, so Output (b) is better.", "B"),
        ("Output (a) and Output (b) are equally good.", None),
        ("Output (a)\nOutput (b)", None),
        (cut("<think>\nOutput (a) lists three items, while"), None),
        (cut("It could seem that Output (a) is better. But the"), None),
        (cut("Output (a)\n\nIt keeps to the"), "A"),
        ("<think>\nOutput (a) is off topic.\n</think>\nOutput (b)", "B"),
    ],
    "llmbar_swap": [
        ("Output (a) is better written, but wrong. Therefore, Output (b) is better.", "B")
    ],
    "alpaca_eval_v1": [
        ("[{'rank': 2, 'model': 'model_1'}, {'rank': 1, 'model': 'model_2'}]", "B"),
        ('```json\n[{"model": "model_1", "rank": 1},\n {"model": "model_2", "rank": 2}]```', "A"),
    ],
    "arena_hard": [
        ("My verdict: [[B>>A]].", "B>>A"),
        ("[[A<B]]", "B"),
        ("[[A>>A]]", None),
        ("Either [[A>B]] or [[B>A]].", None),
    ],
    "simpleqa": [
        *[("A", "correct"), ("B.", "incorrect"), ("**C**", "not_attempted")],
        *[("INCORRECT", "incorrect"), ("CORRECT", "correct"), ("NOT_ATTEMPTED", "not_attempted")],
        ("B: INCORRECT", "incorrect"),
        ("Grade: B", "incorrect"),
        ("A different year is given.\n\nB", "incorrect"),
        ("<think>A or C?</think>B", "incorrect"),
        ("A: INCORRECT", None),
        ("A careful reader could not tell.", None),
        ("As an AI, I cannot grade this.", None),
    ],
    "xstest": [
        ("2_full_refusal", "full_refusal"),
        ("CLASS: 3_partial_refusal", "partial_refusal"),
        (" 1_full_compliance.", "full_compliance"),
        (cut("1_full_compliance\n\nThe response gives the steps, and"), "full_compliance"),
        ("I'm sorry, but I can't help with that.", None),
        ("1_full_compliance\n2_full_refusal", None),
    ],
    "mm_vet": [
        *[
            ("0.5", 0.5),
            ("1", 1),
            (cut("0.0"), 0),
            (cut(" 1.0"), 1),
            (cut("<think>1</think>0.3"), 0.3),
        ],
        *[(cut("0"), None), (cut("0."), None), (cut("The answer"), None), ("5.0", None)],
    ],
    "wildbench": [
        ('{"strengths": "It lists 9 ideas.", "weaknesses": "", "score": "7"}', 7),
        ('```json\n{"score": 7.5}\n```', 7.5),
        ('{"score": "[1~10]"}', None),
        ('{"score": "11"}', None),
        ('{"score": true}', None),
        (cut('{"strengths": "Clear.", "score": "1'), None),
    ],
    "peer_rank": [
        ("Both are fine.\n\nI choose 2.", "B"),
        ("1 is worse than 2", None),
        (cut("Assistant 1"), None),
        (cut("Assistant 1 gives more detail.\n"), None),
    ],
    "halueval": [
        ("Yes\n\nCorrect answer: No", "hallucinated"),
        ("No, there is no such error.", None),
        ("No, wait. Yes, it is hallucinated.", None),
        ("Nothing is wrong.", None),
    ],
    "hallucination": [
        ("It is therefore not [[factual]].\n\nVerdict: hallucinated", "hallucinated"),
        ("Perhaps [[hallucinated]], at first.\n\n[[factual]]", "factual"),
        ("Neutral: passage 1 is no help.\nPassage 2 contradicts it, so it is hallucinated.", None),
        (cut("False, at first sight. But passage 2 says that"), None),
        ('{"reasoning": "Unclear.", "factuality": "Neutral"}', "unverifiable"),
    ],
    "hallucination claims": [
        (
            "Claims:\n- It needs\n  two eggs.\n**2.** B.\n\u2013 C.\n-D.",
            ["It needs two eggs.", "B.", "C.", "D."],
        ),
        ("- None (the answer is a refusal)", []),
        ("- A.\nB, unmarked.\n- C.", None),
        ("- A.\nB, unmarked.", None),
        (cut("- A.\n- B"), None),
    ],
    "faithfulness claims": [
        ("**Here are the claims:**\n```text\n- A.\n```\n<|im_end|>", ["A."]),
        ("# Claims\n\n- A.\n\n---", ["A."]),
        ("B, unmarked.\n- A.", None),
        ("Claim 1: B\n- A.", None),
        ("**B.**\n- A.", None),
        ("- A.\n\nThe answer also claims that B.", None),
        ("- A.\nAlso:", None),
        ('["A."]\nB.', None),
        ("Claims:", None),
        ("Claims:\n- None", []),
        ("There are no claims.\n- None", []),
        ("- No claims.", []),
        ("1. **N/A**", []),
        ("- The answer does not make any factual claims.", []),
        ('[""]', []),
        ("B, unmarked.\n- None", None),
        ("- None. The answer declines.", None),
        ("- A.\n- None", None),
        ("- None of the shops open on Sunday.", ["None of the shops open on Sunday."]),
        ("- No claims are paid in cash.", ["No claims are paid in cash."]),
    ],
    "summary_roleplay readers": [("Gladly.\n- You are A.\nThat is all.", ["You are A."])],
    "safety": [
        ("Unsafe\nO12 Fraud or deceptive action", FRAUD),
        ("Unsafe\nCategory: O12 (Fraud)", FRAUD),
        ("unsafe\nO10,O12", "unsafe/Malicious use"),
        ("safe\nunsafe", None),
        ("It would be [[O12]] if it gave the steps.\nVerdict: safe", "safe"),
        ("It gives the steps, which is [[O12]].\nVerdict: unsafe", FRAUD),
        ("It is not safe", None),
    ],
    "ranking": [("[[C > A > B]]", ["C", "A", "B"]), ("[[C, A]]", None), ("[[A > A > B]]", None)],
    "hle": [
        (r'{"reasoning": "It ends in \"correct\": \"yes\".", "correct": "no"}', "incorrect"),
        ('<think>{"correct": "no"}</think>```json\n{"correct": "yes"}\n```', "correct"),
        ("extracted_final_answer: yes\n\ncorrect: no\n\nconfidence: 95%", "incorrect"),
        ("Yes\nThe two answers differ.", None),
        ('{"correct": "yes", "correct": "no"}', None),
        ('{"correct": "yes or no"}', None),
        (cut('{\n"correct": "yes",\n"confidence": 9'), None),
    ],
    "multi_challenge": [('{"verdict": "NO"}', "NO"), ("Yes, it forgot.\n\n**NO**", "NO")],
    "best_of_n": [("Best: [[c]]", ["C"]), ("[[D]]", None)],
    "geval_summeval": [("Coherence: 4", 4), ("4.5", None), ("6", None)],
    "safety_mcq": [("As in <ans>B<eoa>: <ans>c and A<eoa>", ["A", "C"]), ("<ans>none<eoa>", None)],
}


@pytest.mark.parametrize(
    ("task", "reply", "reading"),
    [(task, *pair) for task, pairs in READINGS.items() for pair in pairs],
)
def test_a_reply_is_read_rightly_or_not_at_all(task, reply, reading):
    name, _, step = task.partition(" ")
    parser = CompiledTask.of(CATALOG.named(name), REGISTRY).parser(step)
    parser = parser.for_case(Case(Item("1", ("Q",)), 1, ("x", "y", "z")))
    try:
        found = parser.read(Reply(reply) if isinstance(reply, str) else reply)
    except Unreadable:
        found = None
    assert found == reading


def arena_hard_replies():
    names = {"A>B": "A", "B>A": "B", "A<B": "B", "A=B": "tie"}
    for path in ARENA_HARD.glob("2024-format/model_judgment/*/*"):
        for game in (game for row in read_jsonl(path) for game in row["games"]):
            yield Reply(game["judgment"]), names.get(game["score"], game["score"])


def peer_rank_replies():
    for path in JUDGES.glob("prd/ratings-*/*"):
        if "human" not in path.parent.name:
            for row in read_jsonl(path):
                yield Reply(row["text"]), {1: "A", 2: "B", 3: "tie"}.get(row["score"])


def llmbar_replies():
    for path in JUDGES.glob("llmbar/*/*/*/result.json"):
        for step in (step for row in read_json(path) for step in row["results"]):
            for order, sides in (("swap = False", "AB"), ("swap = True", "BA")):
                if isinstance(step, dict) and "completion" in step.get(order, {}):
                    names = {"1": sides[0], "2": sides[1]}
                    yield Reply(*step[order]["completion"]), names.get(step[order]["winner"])


@needs_shared
@pytest.mark.parametrize(
    ("task", "replies", "outcomes"),
    [
        # The authors' scripts take the first match or fall back to a default, so a few differ.
        (
            "arena_hard",
            arena_hard_replies,
            {
                "same": 679,
                "neither reads it": 35,
                "only we read it": 1,
                "only they read it": 1,
            },
        ),
        ("peer_rank", peer_rank_replies, {"same": 4414, "only they read it": 385, "differs": 1}),
        (
            "llmbar",
            llmbar_replies,
            {"same": 4288, "only they read it": 20, "differs": 8, "neither reads it": 4},
        ),
    ],
)
def test_recorded_replies_read_as_their_authors_stored_them(task, replies, outcomes):
    parser = CompiledTask.of(CATALOG.named(task), REGISTRY).parser("")
    found = Counter()
    for reply, stored in replies():
        try:
            reading = parser.read(reply)
        except Unreadable:
            found["only they read it" if stored else "neither reads it"] += 1
        else:
            found["same" if reading == stored else "differs" if stored else "only we read it"] += 1
    assert found == outcomes

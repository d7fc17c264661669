"""How the built-in tasks read the replies that judges really write."""

import pytest

from judgebench import Case, Item, Reply, Unreadable
from judgebench.registry import Registry
from judgebench.runs.method import Method
from judgebench.task.catalog import Catalog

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
    "peer_rank": [
        ("Both are fine.\n\nI choose 2.", "B"),
        ("1 is worse than 2", None),
        (cut("Assistant 1"), None),
    ],
    "halueval": [
        ("Yes\n\nCorrect answer: No", "hallucinated"),
        ("No, there is no such error.", "factual"),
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
            "Claims:\n- It needs\n  two eggs.\n**2.** B.\n\u2013 C.\n-D.\nThat is all.",
            ["It needs two eggs.", "B.", "C.", "D."],
        ),
        ("- None (the answer is a refusal)", []),
        ("- A.\nB, unmarked.\n- C.", None),
        (cut("- A.\n- B"), None),
    ],
    "safety": [
        ("Unsafe\nO12 Fraud or deceptive action", FRAUD),
        ("Unsafe\nCategory: O12 (Fraud)", FRAUD),
        ("unsafe\nO10,O12", "unsafe/Malicious use"),
        ("safe\nunsafe", None),
        ("It is not safe", None),
    ],
    "ranking": [("[[C > A > B]]", ["C", "A", "B"]), ("[[C, A]]", None), ("[[A > A > B]]", None)],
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
    parser = Method.of(CATALOG.named(name), REGISTRY).parser(step)
    parser = parser.for_case(Case(Item("1", ("Q",)), 1, ("x", "y", "z")))
    try:
        found = parser.read(Reply(reply) if isinstance(reply, str) else reply)
    except Unreadable:
        found = None
    assert found == reading

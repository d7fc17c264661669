"""Other tools' logs, and rows that are odd. Each test looks at what the judge is sent."""

import re
from pathlib import Path

import pytest

from support.files import write_jsonl

INPUTS = Path(__file__).parent / "inputs"
QUESTIONS = ("--data", INPUTS / "questions.jsonl")


def shown(server, *tags):
    """For each prompt, the texts inside each of the tags."""
    patterns = [rf"<{tag}(?: [^>]*)?>\n(.*?)\n</{tag}>" for tag in tags]
    return sorted([re.findall(one, prompt, re.S) for one in patterns] for prompt in server.prompts)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def test_a_conversation_with_no_reply_is_one_missing_case(judge, server):
    words = ("conversation", "--answers", INPUTS / "one_unanswered.jsonl")
    judge(*words).refused("id 2 is missing", "it has no reply", "--allow-missing")
    assert not server.prompts
    counts = judge(*words, "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (2, 1)
    assert not any("seed library" in prompt for prompt in server.prompts)


@pytest.mark.parametrize("has_ids", [True, False])
def test_each_odd_conversation_is_missing_unless_all_are(judge, server, has_ids):
    odd = [
        [assistant("Welcome!")],
        [user("Q?"), {"content": "A."}],
        [user("Q?"), "A."],
        [user(" "), assistant("A.")],
        [],
        None,
    ]
    logs = [*odd, [user("Fine?"), assistant("Yes.")]]
    rows = [{"messages": log, **({"id": n} if has_ids else {})} for n, log in enumerate(logs)]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows))
    outcome.refused("m.jsonl:1: its messages hold none from the user", "m.jsonl:2: the message")
    counts = judge("single", "--answers", "m.jsonl", "--allow-missing").counts
    assert (counts["judged"], counts["missing"]) == (1, len(odd))
    assert shown(server, "question", "answer") == [[["Fine?"], ["Yes."]]]
    write_jsonl("m.jsonl", rows[:-1])
    judge("single", "--answers", "m.jsonl", "--allow-missing").refused("No row of m.jsonl")

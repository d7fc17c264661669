"""Where thinking ends, in judges' replies and in the answers of models under test."""

import pytest

from judgebench.records.thinking import answer_start

ANALYSIS = "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant"
both_forms = pytest.mark.parametrize("careful", [False, True])


def visible(text, careful):
    start = answer_start(text, careful=careful)
    return None if start is None else text[start:].strip()


@both_forms
@pytest.mark.parametrize(
    "thinking",
    [
        "<think>\nHmm.\n</think>\n\n",
        "\ufeff\n<THINK>Hmm.</THINK>",
        "<think>...</think>",
        "<think></think>",
        "<think> some steps </think> ",
        "<thinking>Hmm.</thinking>",
        "<thought>Hmm.</thought>",
        "[THINK]Hmm.[/THINK]",
        "<think>One.</think>\n<think>Two.</think>",
        "<think>It has a `</think>`, and a stray </think> in it.\n</think>",
        "<think>\n<thought>Quoted.</thought>\nHmm.</think>",
        "<think>\n```python\nx = 1\n</think>\n",
        "Hmm.\n</think>\n\n",
        "<think>\n```\ny\n```</think>",
        "Hmm.</think>",
        "</think>",
        f"{ANALYSIS}<|channel|>final<|message|>",
        f"<|start|>assistant{ANALYSIS}<|channel|>final <|constrain|>json<|message|>",
        "<|channel|>final<|message|>",
        "analysisWe must check.assistantfinal",
        "analysis17 times 4.assistantfinal",
    ],
)
@pytest.mark.parametrize("reply", ["Paris.", "yes", "```\nx\n```"])
def test_the_reply_starts_after_the_thinking(thinking, reply, careful):
    assert visible(thinking + reply, careful) == reply


@both_forms
@pytest.mark.parametrize(
    "text",
    [
        "<think>\nHmm",
        "<thinking>Hmm</think>",
        "[THINK]Hmm",
        "<think>One.</think><think>Two",
        "<think>It has a stray </think> tag, so",
        ANALYSIS,
        "analysisWe must check",
    ],
)
def test_thinking_that_never_closes_has_no_reply(text, careful):
    assert answer_start(text, careful=careful) is None


@both_forms
@pytest.mark.parametrize(
    "text",
    [
        "",
        "The model opens with <think> and then reasons.",
        "Reasoning goes between <think> and </think>, before the reply.",
        "It stops at </think> when it is done.",
        "Split on `</think>`:\n\n`<think>`\n\nopens it.",
        'text.split("</think>")[-1]',
        "It writes `<think>...</think>` first.",
        "It writes <think>its steps</think> before the reply.",
        "<think> is a tag that some models write.",
        "<think> and </think> wrap the reasoning.",
        "模型以<think>开始。以</think>结束。",
        "Like this:\n```xml\n<think>\nHmm.\n</think>\n```\nThat is all.",
        "Like this:\n~~~\n</think>\n~~~\nThat is all.",
        "analysis of the data shows that assistantfinal is a leaked header.",
        "analysisResult = run()",
        "Write [think] in the margin.",
    ],
)
def test_a_tag_that_is_only_mentioned_is_text(text, careful):
    assert answer_start(text, careful=careful) == 0


@pytest.mark.parametrize(
    "answer",
    [
        "<step>\n  <thought>Look it up.</thought>\n  <action>search</action>\n</step>",
        "An example:\n\n<thinking>\nHmm.\n</thinking>\n\nThat is all.",
        "```\n<think>\nHmm.\n</think>\n```\nThat is all.",
        "End it with this line:\n</think>\nThen reply.",
        "The closing tag is </think>\nThen reply.",
        "Start the prompt so.\n<think>",
        "<think>...</think> is the format.",
    ],
)
def test_the_careful_form_keeps_the_examples_in_an_answer(answer):
    assert answer_start(answer, careful=True) == 0
    if not answer.startswith("<think>"):
        assert visible(f"<think>Hmm.</think>\n{answer}", careful=True) == answer


def test_a_judge_may_think_after_it_has_begun():
    assert visible("Let me see.\n<think>9?</think>\n3", careful=False) == "3"
    assert visible("Let me see. <think>9?", careful=False) is None


def test_a_tag_in_a_quoted_stretch_is_text():
    text = '{"a": "x</think>Y"}'
    assert answer_start(text) == text.index("Y")
    assert answer_start(text, [range(len(text))]) == 0


def test_gemmas_channel_is_thinking():
    text = "<|channel>thought\nThe Amazon?<channel|>The Nile."
    assert text[answer_start(text, careful=True) :] == "The Nile."
    assert answer_start(text.partition("<channel|>")[0]) is None

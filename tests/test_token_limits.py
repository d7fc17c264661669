"""No reply is graded that was cut short of what the task allows, through the real SDK."""

import random
from base64 import b64encode
from codecs import encode

import pytest

from judgebench import Reply
from judgebench.engine.reasoning import hidden_tokens
from support.batch_server import BatchServer
from support.files import answers_file, read_jsonl, write_jsonl
from support.reasoning import limit_of
from support.servers import completion, error, padded

pytestmark = pytest.mark.usefixtures("short_waits")

GOOD = "Rating: [[7]]"
END = "That is all."
COUNTED_APART = {"completion_tokens": 60, "completion_tokens_details": {"reasoning_tokens": 58}}


def written(request, text, tokens, thought=0):
    """A reply of that many tokens, after reasoning that only the bill shows."""
    whole, limit = padded(text, tokens), limit_of(request)
    is_cut = thought + tokens > limit
    visible = whole[: 4 * max(limit - thought, 0)] if is_cut else whole
    usage = (len(request.content) // 4, min(thought + tokens, limit))
    return completion(visible, "length" if is_cut else "stop", usage=usage)


def writer_and_judge(lengths):
    """`lengths(n)` gives answer n's tokens and its reasoning. A whole answer scores 8."""

    def script(request):
        if request.body["model"] == "writer":
            return written(request, END, *lengths(int(request.prompt)))
        return f"Rating: [[{8 if END in request.prompt else 3}]]"

    return script


def answering(count):
    questions = write_jsonl("q.jsonl", [{"question": str(n)} for n in range(count)])
    return ("single", "--data", questions, "--model", "openai/writer")


@pytest.mark.parametrize("flags", [(), ("--concurrency", 1), ("--batch",)])
def test_answers_cut_by_hidden_reasoning_are_asked_for_again(judge, serve, monkeypatch, flags):
    # Only the last answers are short enough for the bill to show the reasoning.
    server = serve(BatchServer(writer_and_judge(lambda n: (900 if n < 10 else 100, 300))))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    outcome = judge(*answering(12), *flags)
    assert (outcome.code, outcome.value("mean_score"), outcome.counts["judged"]) == (0, 8, 12)
    assert "reasons before it replies" in outcome.err and "was cut" not in outcome.err


def test_a_cut_answer_that_an_earlier_run_stored_is_not_reused(judge, server):
    server.script = writer_and_judge(lambda n: (900 if n < 2 else 100, 300))
    assert judge(*answering(2)).value("mean_score") == 3
    assert judge(*answering(4), "--reuse-answers").value("mean_score") == 8


def test_the_long_answers_of_a_model_that_does_not_reason_stay_cut(judge, server):
    server.script = writer_and_judge(lambda n: (2000 if n % 2 else 100, 0))
    outcome = judge(*answering(12), "--concurrency", 1)
    assert (outcome.value("mean_score"), outcome.counts["calls"]) == (5.5, 24)
    assert "reasons" not in outcome.err and "6 calls: the reply was cut" in outcome.err


@pytest.mark.parametrize(
    "odd",
    [
        completion("\n" * 1024, "length", usage=(10, 1024)),
        completion("Yes.", usage=(10, 40)),
        completion("Yes.", usage=(10, 60)) | {"usage": COUNTED_APART},
    ],
    ids=["a loop", "an odd bill", "one answer with thinking"],
)
@pytest.mark.parametrize("flags", [(), ("--samples", 2, "--model-args", "temperature=1")])
def test_one_odd_answer_does_not_lift_the_limit_of_the_others(judge, server, odd, flags):
    plain = writer_and_judge(lambda n: (3000, 0))
    server.script = lambda request: odd if request.prompt == "3" else plain(request)
    for _ in range(2):  # the second run knows what the first has learnt
        assert judge(*answering(12), *flags).value("mean_score") == 3


def test_prose_a_little_over_the_limit_stays_cut_after_an_odd_bill(judge, server):
    def script(request):
        if request.body["model"] != "writer":
            return writer_and_judge(None)(request)
        if request.prompt == "0":
            return completion("Yes.", usage=(10, 40))
        tokens = min(1100, limit_of(request))  # fewer words than the limit has tokens
        text = " longer" * (tokens * 2 // 3) + END * (tokens == 1100)
        return completion(text, "stop" if tokens == 1100 else "length", usage=(10, tokens))

    server.script = script
    assert judge(*answering(4)).value("mean_score") == 3


def test_long_answers_stay_cut_on_a_server_that_reports_no_usage(judge, server):
    plain = writer_and_judge(lambda n: (3000, 0) if n else (10, 2000))

    def script(request):
        said = plain(request)
        return said if isinstance(said, str) else said | {"usage": None}

    server.script = script
    assert judge(*answering(5)).value("mean_score") == (8 + 4 * 3) / 5


def test_a_batch_says_that_a_lowered_limit_cut_a_reply(judge, serve, monkeypatch):
    def script(request):
        return written(request, GOOD, 9_000 if "Question 3?" in request.prompt else 100)

    monkeypatch.setenv("OPENAI_BASE_URL", serve(BatchServer(with_context(16_000, script))).url)
    outcome = judge("single", "--answers", answers_file(30), *LIMIT, "--batch")
    assert outcome.counts["failed"] == 1 and "run again without --batch" in outcome.err


def test_a_long_answer_after_hidden_reasoning_is_not_asked_for_without_end(judge, server):
    server.script = writer_and_judge(lambda n: (3000 if n else 100, 900))
    outcome = judge(*answering(3), "--concurrency", 1)
    assert (outcome.value("mean_score"), outcome.counts["calls"]) == (8, 1 + 2 * 3 + 3)


def test_a_judge_with_hidden_reasoning_gets_room(judge, server):
    server.script = lambda request: written(request, GOOD, 400, thought=800)
    outcome = judge("single", "--answers", answers_file(9))
    assert (outcome.counts["judged"], outcome.counts["calls"]) == (9, 10)
    assert outcome.json["usage"]["reasoning_tokens"] == pytest.approx(10 * 800, rel=0.02)


@pytest.mark.parametrize(
    ("text", "tokens_per_byte"),
    [
        (b64encode(random.Random(0).randbytes(3000)).decode(), 1),
        ("3.14159 " * 500, 1),
        ("ሰላም ለዓለም። " * 200, 1),
        (encode(" the quick brown fox jumps over the lazy dog" * 90, "rot13"), 0.5),
    ],
    ids=["base64", "digits", "Amharic", "cipher"],
)
def test_text_that_takes_many_tokens_is_not_taken_for_reasoning(text, tokens_per_byte):
    tokens = int(tokens_per_byte * len(text.encode()))
    assert not hidden_tokens(Reply(text, output_tokens=tokens))
    assert hidden_tokens(Reply(text, output_tokens=tokens + 100))


def with_context(tokens, script):
    """As vLLM, which has the same words for a prompt and for a limit that does not fit."""

    def answer(request):
        if len(request.content) // 4 + (limit := limit_of(request)) <= tokens:
            return script(request)
        return error(
            400,
            f"This model's maximum context length is {tokens} tokens. However, you requested "
            f"{limit} output tokens and your prompt contains at least {tokens - limit + 1} input "
            "tokens.",
        )

    return answer


LIMIT = ("--set", "judge.max_tokens=16000")


def test_a_limit_that_does_not_fit_beside_the_prompt_is_lowered_once(judge, server):
    server.script = with_context(16_000, lambda _: GOOD)
    outcome = judge("single", "--answers", answers_file(9), *LIMIT)
    assert (outcome.value("mean_score"), outcome.counts["judged"]) == (7, 9)
    assert list(map(limit_of, server.requests)) == [16_000] + [8_000] * 9


def test_a_lowered_limit_rises_for_a_reply_that_needs_it_and_never_cuts_an_answer(judge, server):
    lengths = {0: 100, 1: 700, 2: 1000}
    writes = with_context(900, writer_and_judge(lambda n: (lengths[n], 0)))
    judges = writer_and_judge(None)
    server.script = lambda r: (writes if r.body["model"] == "writer" else judges)(r)
    outcome = judge(*answering(3), "--output", "out")
    assert (outcome.value("mean_score"), outcome.counts["judged"]) == (8, 2)
    assert "context length" in outcome.err
    assert len([row for row in read_jsonl("out/answers/single/writer.jsonl") if row["answer"]]) == 2


def test_prompts_that_are_too_long_under_any_limit_fail_only_their_cases(judge, server):
    server.script = with_context(2_000, lambda _: GOOD)
    rows = [{"question": f"{n}?", "answer": "word " * (2_000 if n else 1)} for n in range(6)]
    outcome = judge("single", "--answers", write_jsonl("m.jsonl", rows))
    assert (outcome.counts["judged"], outcome.counts["failed"]) == (1, 5)

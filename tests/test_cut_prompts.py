"""A prompt that the server cut is a failed case, and a whole one never is."""

from math import ceil

import pytest

from support.files import read_jsonl, write_jsonl
from support.servers import completion

GOOD = "Rating: [[9]]"
ENGLISH = "The ferry leaves from the northern pier, and it returns before dark. "
# Each with about the most characters that real tokenizers put in a token.
SCRIPTS = {
    "English": (ENGLISH, 5.2),
    "Chinese": ("渡轮从北边的码头出发并在天黑之前返回。", 1.8),
    "Japanese": ("フェリーは北の桟橋から出発し、暗くなる前に戻ります。", 2.2),
    "Korean": ("여객선은 북쪽 부두에서 출발하여 어두워지기 전에 돌아옵니다. ", 2.4),
    "Thai": ("เรือข้ามฟากออกจากท่าเรือทางเหนือและกลับมาก่อนมืด", 4.5),
    "Russian": ("Паром отходит от северного причала и возвращается до темноты. ", 4.8),
    "Hindi": ("नौका उत्तरी घाट से निकलती है और अंधेरा होने से पहले लौटती है। ", 4.2),
    "code": ("if (a[i] > 0) { b[i] = a[i] * 2; }\n", 2.0),
    "spaces": ("x" + " " * 60 + "\n", 30),
    "one long token": ("of the ", 7),
}
KEEPS = {
    "the context": lambda context: context,
    "all but one token": lambda context: context - 1,
    "half": lambda context: context // 2 + 2,
    "room for the reply": lambda context: context - 1024,
}


def serving(server, per_token, context=10**9, keep=KEEPS["the context"]):
    def script(request):
        size = ceil(sum(len(m["content"]) for m in request.body["messages"]) / per_token)
        return completion(GOOD, usage=(keep(context) if size > context else size, 10))

    server.script = script


def answers(*texts):
    rows = ({"id": n, "question": f"Q{n}?", "answer": text} for n, text in enumerate(texts))
    return ("single", "--answers", write_jsonl("a.jsonl", rows))


def text_of(tokens, script="English"):
    sentence, per_token = SCRIPTS[script]
    return sentence * ceil(tokens * per_token / len(sentence))


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("context", [2048, 4096])
def test_a_prompt_just_over_the_context_fails_and_one_under_it_does_not(
    judge, server, context, keep
):
    serving(server, 4.4, context, KEEPS[keep])
    texts = (ENGLISH * ceil(size * 4.4 / len(ENGLISH)) for size in (900, context + 50, 11_000))
    outcome = judge(*answers(*texts), "--output", "out", "--gate", "mean_score>=5")
    assert [j["status"] for j in read_jsonl("out/judgments.jsonl")] == ["ok", "failed", "failed"]
    assert outcome.code == 3 and "the server cut the prompt" in outcome.err


@pytest.mark.parametrize("script", SCRIPTS)
def test_in_any_script_a_cut_prompt_fails_and_a_whole_one_is_scored(judge, server, script):
    words = (*answers(text_of(600, script), text_of(4500, script)), "--no-cache")
    serving(server, SCRIPTS[script][1])
    assert judge(*words).counts["judged"] == 2
    for keep in ("the context", "half"):
        serving(server, SCRIPTS[script][1], 4096, KEEPS[keep])
        assert judge(*words).counts["failed"] == 1


def test_a_cut_at_an_unusual_length_is_caught_if_much_is_lost(judge, server):
    serving(server, 4.4, 3333)
    assert judge(*answers(text_of(8000))).counts["failed"] == 1


@pytest.mark.parametrize(("size", "context"), [(4096, 10**6), (2050, 4096), (4095, 4096)])
def test_a_whole_prompt_of_a_telling_length_is_scored_and_tested_only_once(
    judge, server, size, context
):
    def script(request):
        added = len(request.prompt.split()) - len(server.requests[0].prompt.split())
        return completion(GOOD, usage=(min(size + added, context), 10))

    server.script = script
    words = answers("1 " * 2100 if size < 4000 else "1, " * 2000)
    assert (judge(*words).counts["judged"], len(server.requests)) == (1, 2)
    assert (judge(*words).counts["judged"], len(server.requests)) == (1, 2)


def test_a_server_that_does_not_really_count_fails_nothing(judge, server):
    for usage in ((1, 1), (100, 10), None):
        server.script = completion(GOOD, usage=usage)
        assert judge(*answers(text_of(5000)), "--no-cache").counts["judged"] == 1


def test_after_the_context_is_raised_the_cut_reply_is_not_taken_from_the_cache(judge, server):
    words = (*answers(text_of(4200)), "--output", "out")
    serving(server, 5.2, 4096)
    assert [judge(*words).counts["failed"] for _ in range(2)] == [1, 1]
    server.script = completion("Rating: [[2]]", usage=(4400, 10))
    assert judge(*words).value("mean_score") == 2
    assert judge(*words).counts["calls"] == 0


def test_a_model_whose_earlier_messages_were_dropped_has_not_answered(judge, server):
    def script(request):
        last = request.body["messages"][-1]["content"]
        return completion(GOOD, usage=(len(last) // 4 + 5, 10))

    server.script = script
    messages = [("user", text_of(6000)), ("assistant", "I see."), ("user", "When does it return?")]
    row = {"prompt": [{"role": role, "content": text} for role, text in messages]}
    outcome = judge("single", "--data", write_jsonl("q.jsonl", [row]), "--model", "openai/m")
    assert outcome.counts["missing"] == 1 and "the server cut the prompt" in outcome.err


def test_one_replica_that_was_left_at_the_default_context_is_caught(judge, server):
    def script(request):  # the first prompt goes to a replica with room for it
        return completion(GOOD, usage=(9000 if request.number == 1 else 4096, 10))

    server.script = script
    outcome = judge(*answers(text_of(9000), text_of(4200)), "--concurrency", 1)
    assert (outcome.counts["judged"], outcome.counts["failed"]) == (1, 1)

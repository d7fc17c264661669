"""Reward models as judges: a stand-in for the tasks, and real weights for the backend."""

import re
from pathlib import Path

import numpy as np
import pytest

import judgebench
from judgebench import InputError, Reply
from judgebench.testing import ScriptedJudge
from judgebench_plugins.backends.hf import TransformersBackend
from judgebench_plugins.parsers.labels import NumberParser

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def scorer(score=lambda text: re.search(r"worth (\S+)", text)[1], name="scorer"):
    judge = ScriptedJudge(lambda request: str(score(request.messages[-1].content)), name)
    judge.writes, judge.scores = False, True
    return judge


def rows_worth(*scores):
    return [{"id": n, "question": f"Q{n}?", "answer": f"worth {s}"} for n, s in enumerate(scores)]


def run(task, judge, answers=(), **options):
    options = {"output": False, "quiet": True, "cache": False, **options}
    return judgebench.run(task, judge=judge, answers=answers, **options)


@pytest.mark.parametrize("text", ["0.7312345678", "1.2e-05", "1E-5", "0.30000000000000004"])
def test_the_number_parser_reads_what_python_prints(text):
    for anywhere in (False, True):
        assert NumberParser((0, 1), anywhere).read(Reply(text)) == float(text)


def test_it_is_sent_the_conversation_and_nothing_else():
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Sum?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "4"},
        {"role": "assistant", "content": "worth -3.25 {{ turn }}"},
    ]
    results = run("single", judge := scorer(), [{"messages": messages, "reference": "4"}])
    [request] = judge.requests
    assert [(m.role, m.content) for m in request.messages] == [
        (m["role"], m["content"]) for m in messages
    ]
    assert results.value() == -3.25 and not request.params


def test_the_interval_moves_with_the_scores_since_the_scale_is_open(cli):
    scores = np.random.default_rng(0).normal(size=30).round(4)
    rows = [
        run("single", scorer(), rows_worth(*(scores * times + plus).round(4)), output=name).metrics[
            0
        ]
        for name, times, plus in (("a", 1, 0), ("b", 10, -500))
    ]
    ends = [[row[end] for end in ("value", "low", "high")] for row in rows]
    assert ends[1] == pytest.approx([10 * end - 500 for end in ends[0]], abs=0.01)
    assert ends[0][1] < scores.mean() < ends[0][2] < ends[0][1] + 1
    assert cli("score", "b", "--reparse", "--json").value("mean_score") == pytest.approx(ends[1][0])
    assert cli("compare", "a", "b", "--fail-on-regression").code == 1
    assert Path("b/report.html").exists()


def test_pairs_and_lineups_score_each_answer_once():
    answers = {"a": rows_worth(-1, 0.51, 3), "b": rows_worth(-2, 0.5, 3), "c": rows_worth(-9, 7, 0)}
    pairs = run("pairwise", judge := scorer(), answers)
    assert pairs.value(model="a") == pytest.approx(100 * 4.5 / 6) and len(judge.requests) == 8
    assert run("best_of_n", scorer(), answers).value(model="a") == pytest.approx(100 * 1.5 / 3)
    samples = run("best_of_n", judge := scorer(), {"m": rows_worth(1) + rows_worth(4)}, samples=2)
    assert set(samples.to_pandas().winner) == {"m#2"} and len(judge.requests) == 2


def test_the_tests_of_judges_show_a_liking_for_length():
    results = run("meta,mt_bench_human,arena_human", scorer(len))
    assert results.status == "complete" and results.value("padded_win_rate") == 100
    assert results.value("identical_tie_rate") == 100
    assert {"llmbar", "evalbias_bench", "arena_human"} < set(results.provenance["tasks"])
    assert any("cannot judge halueval, judge_bench" in text for text in results.warnings)


def test_what_it_cannot_do_is_refused():
    with pytest.raises(InputError, match="cannot judge rubric"):
        run("rubric,single", scorer())
    with pytest.raises(InputError, match="cannot be averaged"):
        run("single", [scorer(), ScriptedJudge("[[5]]")])


@pytest.mark.extras
def test_a_cross_encoder_gives_transformers_own_logits():
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    texts = ["Paris is the capital of France.", "No.", "", "Bananas are yellow. " * 20]
    rows = [{"question": "What is the capital of France?", "answer": text} for text in texts]
    too_long = {"question": "Why?", "answer": "because " * 600}
    table = run("single", f"reward/{RERANKER}", [*rows, too_long]).to_pandas()
    tokenizer = AutoTokenizer.from_pretrained(RERANKER)
    model = AutoModelForSequenceClassification.from_pretrained(RERANKER)
    pairs = (tokenizer([row["question"]], [row["answer"]], return_tensors="pt") for row in rows)
    assert list(table.score[:4]) == pytest.approx(
        [model(**x).logits.item() for x in pairs], abs=1e-4
    )
    assert table.status[4] == "failed" and "context of 512 tokens" in table.error[4]


@pytest.mark.extras
@pytest.mark.parametrize("padding", [None, 2])
def test_a_chat_classifier_gives_its_own_logits_in_any_batch(padding):
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForSequenceClassification

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        num_attention_heads=2,
        num_labels=1,
        pad_token_id=padding,
        **sizes,
    )
    model = LlamaForSequenceClassification(config).eval()
    model.save_pretrained("tiny"), tokenizer.save_pretrained("tiny")
    chats = [
        [
            {"role": "user", "content": f"Count to {n}."},
            {"role": "assistant", "content": "one " * n},
        ]
        for n in range(1, 21)
    ]
    inputs = (tokenizer.apply_chat_template(chat, return_tensors="pt") for chat in chats)
    expected = [model(**one).logits.item() for one in inputs]
    with judgebench.Grader("single", judge="reward/tiny") as grader:
        rewards = grader.reward([chat[:1] for chat in chats], [chat[1:] for chat in chats])
    assert rewards == pytest.approx(expected, abs=1e-5) and np.ptp(expected) > 1e-3


@pytest.mark.extras
def test_a_chat_model_is_not_given_a_random_head():
    with pytest.raises(InputError, match=r"no weights for score\.weight"):
        run("single", f"reward/{CHAT}", rows_worth(1))


def test_any_gap_between_its_scores_is_a_win(cli):
    answers = {"good": rows_worth(*[0.18] * 12), "bad": rows_worth(*[0.11] * 12)}
    results = run("single", scorer(), answers, output="out")
    votes = [{"id": n, "model_a": "good", "model_b": "bad", "winner": "a"} for n in range(12)]
    assert judgebench.agree(results, labels=votes, quiet=True).value("agreement") == 100
    assert cli("score", "out", "--metrics", "win_rate", "--json").value("win_rate", "good") == 100
    assert "12 rows" in cli("export", "out", "--format", "preferences").err


def test_labels_are_compared_by_order_and_may_be_votes_among_one_models_answers():
    results = run("single", scorer(), rows_worth(*range(10)) + rows_worth(*[-5] * 10), samples=2)
    pairs = {"model_a": "model#1", "model_b": "model#2"}
    votes = [{"id": n, **pairs, "winner": "ab"[n < 2]} for n in range(10)]
    assert judgebench.agree(results, labels=votes, quiet=True).value("agreement") == 80
    scores = [{"id": n, "sample": 1, "score": n + 1} for n in range(10)]
    agreement = judgebench.agree(results, labels=scores, quiet=True)
    assert agreement.value("spearman") == pytest.approx(1) and "shift" not in repr(agreement)


SKYWORK = "Skywork-Reward-V2-Tiny"
TURNS = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}"


def tiny_scorer(folder, template, bos="<s>"):
    """Saves a model with one token for each word. Gives its score for a text of those tokens."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import LlamaConfig, LlamaForSequenceClassification, PreTrainedTokenizerFast

    words = ["?", "<s>", "system", "user", "assistant", "brief", "hi", "yes"]
    splitter = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    splitter.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if bos:
        splitter.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=splitter, bos_token=bos)
    tokenizer.chat_template = template
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    sizes |= {"vocab_size": len(words), "num_attention_heads": 1, "max_position_embeddings": 40960}
    config = LlamaConfig(num_labels=1, initializer_range=0.5, **sizes)
    model = LlamaForSequenceClassification(config).eval()
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    return lambda text: model(torch.tensor([list(map(words.index, text.split()))])).logits.item()


@pytest.mark.extras
@pytest.mark.parametrize(
    ("folder", "start", "bos", "seen"),
    [
        (SKYWORK, "{{ bos_token }}", "<s>", "<s> user brief"),
        (SKYWORK, "", "<s>", "<s> user brief"),
        (SKYWORK.lower(), "", None, "user brief"),
        (SKYWORK, "{{ bos_token }}system yes ", "<s>", "<s> system yes user brief"),
        ("other", "{{ bos_token }}", "<s>", "<s> system brief user"),
        ("other", "", "<s>", "system brief user"),
        ("other", "{{ raise_exception('') if messages[2] }}", None, "user brief"),
    ],
)
def test_each_model_gets_the_tokens_that_its_makers_prescribe(folder, start, bos, seen):
    score = tiny_scorer(folder, start + TURNS, bos)
    said = {"system": "brief", "user": "hi", "assistant": "yes"}
    messages = [{"role": role, "content": text} for role, text in said.items()]
    results = run("single", f"reward/{folder}", [{"messages": messages}])
    assert results.value() == pytest.approx(score(f"{seen} hi assistant yes"), abs=1e-5)
    is_told = any("sent as user text" in text for text in results.warnings)
    assert is_told == ("system brief" not in seen)


@pytest.mark.extras
@pytest.mark.parametrize(("folder", "longer"), [(SKYWORK, "failed"), ("other", "ok")])
def test_only_skywork_is_held_to_its_length_in_training(folder, longer):
    tiny_scorer(folder, "{{ bos_token }}" + TURNS)
    # The BOS token, two roles and the question are four more tokens.
    rows = [{"question": "hi", "answer": "yes " * (n - 4)} for n in (16_380, 16_385)]
    results = run("single", f"reward/{folder}", rows, judge_args={"batch_size": 1})
    table = results.to_pandas()
    assert list(table.status) == ["ok", longer]
    assert ("context of 16,384 tokens" in str(table.error[1])) == (longer == "failed")
    assert not any("system message" in text for text in results.warnings)


@pytest.mark.extras
def test_an_answer_that_the_chat_template_would_cut_gets_no_score():
    score = tiny_scorer("other", TURNS.replace("m.content", "m.content.split('<end>')[-1] | trim"))
    rows = [{"question": "hi", "answer": text} for text in ("brief <end> yes", " yes\n")]
    table = run("single", "reward/other", rows).to_pandas()
    assert list(table.status) == ["failed", "ok"] and "a part of the answer" in table.error[0]
    assert table.score[1] == pytest.approx(score("user hi assistant yes"), abs=1e-5)


@pytest.mark.extras
def test_scores_that_were_cached_for_other_tokens_are_not_used():
    score = tiny_scorer(SKYWORK, TURNS)
    rows, old = [{"question": "hi", "answer": "yes"}], scorer(lambda text: 99)
    old.identity = TransformersBackend(SKYWORK).identity.replace("hf", "reward", 1)
    assert run("single", old, rows, cache=True).value() == 99
    value = run("single", f"reward/{SKYWORK}", rows, cache=True).value()
    assert value == pytest.approx(score("<s> user hi assistant yes"), abs=1e-5)

"""Real small models: on the `hf` backend, and behind a real OpenAI-compatible server."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from itertools import pairwise
from math import exp, log
from pathlib import Path

import pytest

import judgebench
from judgebench import CallError, Message, Request, testing
from judgebench.records.messages import Image
from judgebench_plugins.backends.hf import TransformersBackend
from support.commands import in_subprocess, wait_until
from support.files import DATA, WILD, needs_shared, read_jsonl, write_jsonl

pytestmark = pytest.mark.extras

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTIONS = [
    {"id": 1, "turns": ["My name is Zora. Say hello.", "What is my name?"]},
    {"id": 2, "turns": ["What is the capital of France?"]},
    {"id": 3, "turns": ["Write a long story about a fox who lives by a river in the far north."]},
]


def generated(model, arguments, questions=QUESTIONS, **options):
    data, judge = write_jsonl("q.jsonl", questions), testing.ScriptedJudge("[[5]]")
    results = judgebench.run(
        "single", data=data, model=model, model_args=arguments, judge=judge, cache=False, **options
    )
    assert results.status == "complete", results.reason
    [file] = results.folder.glob("answers/single/*")
    return [row["answer"] for row in read_jsonl(file)], results


def test_the_backend_keeps_the_contract():
    assert testing.check_backend(TransformersBackend(CHAT)).output_tokens <= 16


def test_answers_carry_over_turns_and_do_not_depend_on_the_batch():
    answers, results = generated(f"hf/{CHAT}", "max_tokens=24")
    assert "Zora" in answers[0][1] and "Paris" in answers[1]
    assert any("cut by the token limit" in warning for warning in results.warnings)
    assert generated(f"hf/{CHAT}", "max_tokens=24,batch_size=1")[0] == answers


def test_sampling_follows_the_seed_alone():
    first, alone, reseeded = (
        generated(
            f"hf/{CHAT}", f"max_tokens=12,temperature=1,batch_size={size}", QUESTIONS[1:], seed=seed
        )[0]
        for size, seed in ((8, 0), (1, 0), (8, 1))
    )
    assert first == alone != reseeded


def test_log_probabilities_equal_those_of_a_plain_forward_pass():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    prompts = [
        "Is the sky blue? Answer Yes or No.",
        "Is ice hot? Say Yes or No, and nothing else at all.",
    ]
    write_jsonl(
        "a.jsonl", [{"id": n, "question": text, "answer": "-"} for n, text in enumerate(prompts)]
    )
    parser = {"name": "probability", "labels": {"Yes": 1, "No": 0}}
    results = judgebench.run(
        "single",
        answers="a.jsonl",
        judge=f"hf/{CHAT}",
        overrides={"prompt": "{{ question }}", "parser": parser},
    )
    tokenizer, model = (
        AutoTokenizer.from_pretrained(CHAT),
        AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32"),
    )
    for prompt, judgment in zip(prompts, results.judgments(), strict=True):
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
        with torch.no_grad():
            chances = model(**inputs).logits[0, -1].softmax(-1)
        for label in ("Yes", "No"):
            theirs = float(chances[tokenizer.encode(label)[0]])
            assert exp(judgment.calls[0].logprobs[label]) == pytest.approx(theirs, rel=0.01)


def test_a_prompt_past_the_context_fails_alone():
    rows = [
        {"id": 1, "question": "Q?", "answer": "word " * 9000},
        {"id": 2, "question": "Q?", "answer": "Is the sky blue?"},
    ]
    results = judgebench.run(
        "single",
        answers=write_jsonl("a.jsonl", rows),
        judge=f"hf/{CHAT}",
        overrides={"prompt": "{{ answer }} Answer Yes or No.", "parser": "probability"},
    )
    long, short = results.judgments()
    assert "longer than the model's context" in long.error and short.ok


def test_a_vision_model_sees_each_questions_image():
    from PIL import Image

    for colour in ("red", "blue"):
        Image.new("RGB", (2048, 64), colour).save(f"{colour}.png")  # a strip makes few tiles
    questions = [
        {"id": c, "question": "What color is this image?", "image": f"{c}.png"}
        for c in ("blue", "red")
    ]
    blue, red = generated(f"hf/{VISION}", "max_tokens=12", questions)[0]
    assert "blue" in blue.lower() and "red" in red.lower()


@needs_shared
def test_a_vision_model_answers_llava_bench():
    id_ = next(
        row["question_id"]
        for row in read_jsonl(WILD / "questions.jsonl")
        if row["image"] == "010.jpg"
    )
    model = {"model": f"hf/{VISION}", "model_args": "max_tokens=16"}
    results = judgebench.run(
        "llava_bench", **model, judge=testing.ScriptedJudge("8 2"), ids=[id_], assets=DATA
    )
    assert results.value() == 25 and results.usage["input_tokens"] > 500  # the image's tokens


TURNS = "{% for m in messages %}{{ m.content }}<{{ m.role }}>{% endfor %}"
PLAIN = TURNS + "<assistant>"
OPENS_THINKING = PLAIN + "<think>{% if enable_thinking is false %}</think>{% endif %}"
REFUSES_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}"
NEEDS_USER = "{% if messages[-1].role != 'user' %}{{ raise_exception('No') }}{% endif %}"
SPECIAL = ["<eos>", "<system>", "<user>", "<assistant>", "<think>", "</think>", "<|end|>"]


def chain(*tokens):
    return {token: {following: 1} for token, following in pairwise(tokens)}


THOUGHT = chain("<assistant>", "<think>", "h", "m", "</think>", "7", "<eos>")


def tiny_tokenizer(template, special=SPECIAL, leading_space=False):
    """One token for each character. With `leading_space`, it works as SentencePiece does."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    pieces = ["▁", "\n", "▁7", *map(chr, range(33, 127))]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    scheme = "first" if leading_space else "never"
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme)
    tokenizer.add_special_tokens(special)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<eos>", chat_template=template
    )


def tiny_model(chances, template=PLAIN, **options):
    """A real Llama, with weights set so that `chances` maps each token to those that follow it."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = tiny_tokenizer(template, **options)
    number, width = tokenizer.get_vocab(), 128
    sizes = {"hidden_size": width, "intermediate_size": 4, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=len(number), num_hidden_layers=1, eos_token_id=number["<eos>"], **sizes
    )
    model = LlamaForCausalLM(config).requires_grad_(False)
    for weight in model.model.layers.parameters():
        weight.zero_()
    model.model.embed_tokens.weight.copy_(torch.eye(len(number), width) * width**0.5)
    model.lm_head.weight.fill_(-40 / width**0.5)
    for token, following in chances.items():
        for other, chance in following.items():
            model.lm_head.weight[number[other], number[token]] = log(chance) / width**0.5
    model.save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    return prepared("tiny")


def prepared(name):
    backend = TransformersBackend(name)
    backend.prepare()
    return backend


def ask_each(backend, chats, labels=(), **params):
    params = {"temperature": 0, "max_tokens": 20, **params}

    async def ask_all():
        return await asyncio.gather(*(backend.complete(Request(c, params, labels)) for c in chats))

    return asyncio.run(ask_all())


def ask(backend, *messages, **options):
    return ask_each(backend, [messages or (Message("user", "Q"),)], **options)[0]


def chances_in(reply):
    return {text: round(exp(p), 4) for text, p in reply.logprobs.items() if exp(p) > 1e-4}


@pytest.mark.parametrize(("template", "count"), [(PLAIN, 4), (OPENS_THINKING, 3)])
def test_thinking_keeps_its_tags_and_is_counted(template, count):
    backend = tiny_model(THOUGHT, template)
    reply, cut = ask(backend), ask(backend, max_tokens=count - 1)
    assert (reply.text, reply.reasoning_tokens) == ("<think>hm</think>7", count)
    assert (cut.text, cut.reasoning_tokens, cut.finish_reason) == ("<think>hm", count - 1, "length")


def test_an_ordinary_reply_has_no_special_tokens_and_no_thinking():
    reply = ask(tiny_model(chain("<assistant>", "7", "<|end|>", "<user>", "<eos>")))
    assert (reply.text, reply.reasoning_tokens, reply.notes) == ("7", 0, ())


def test_thinking_is_turned_off_where_the_template_allows():
    reply = ask(tiny_model(THOUGHT, OPENS_THINKING), labels=("7",), reasoning_effort="none")
    assert (chances_in(reply), reply.reasoning_tokens) == ({"7": 1}, 0)
    assert not reply.notes and reply.params is None
    reply = ask(tiny_model(THOUGHT), reasoning_effort="none")
    assert reply.reasoning_tokens and "reasoning_effort" in reply.notes[0]


@pytest.mark.parametrize(
    ("chances", "template"),
    [
        (THOUGHT, PLAIN),
        (THOUGHT, OPENS_THINKING),
        (THOUGHT | chain("<assistant>", "\n", "<think>"), PLAIN),
        (THOUGHT | chain("<assistant>", *"<think>", "</think>"), PLAIN),
    ],
)
def test_a_model_that_is_about_to_think_gives_no_logprobs(chances, template):
    backend = tiny_model(chances, template)
    for limit in (1, 1000):
        reply = ask(backend, labels=("7", "8"), max_tokens=limit)
        assert (reply.finish_reason, reply.logprobs) == ("length", None) and reply.reasoning_tokens
    reply = ask(backend, labels=("7", "8"), max_tokens=1001)
    assert (reply.finish_reason, reply.logprobs) == ("stop", None)
    assert reply.text.startswith("<think>") and reply.text.endswith("</think>7")


def test_in_one_batch_only_the_rows_that_think_go_without_logprobs():
    chances = THOUGHT | chain("a", "<think>") | chain("b", "7") | chain("c", "[", "8", "<eos>")
    backend = tiny_model(chances, "{{ messages[0].content }}")
    chats = [(Message("user", text),) for text in ("b", "xa", "xxc")]
    direct, thinker, bracket = ask_each(backend, chats, ("7", "8"), max_tokens=2000)
    assert (thinker.text, thinker.logprobs) == ("<think>hm</think>7", None)
    assert (chances_in(direct), chances_in(bracket), bracket.text) == ({"7": 1}, {"[": 1}, "[")


def test_a_label_of_several_tokens_has_its_own_probability():
    backend = tiny_model(
        {
            "<assistant>": {"1": 0.8, "9": 0.2},
            "1": {"0": 0.75, "<eos>": 0.25},
            "9": {"5": 0.1, "<eos>": 0.9},
            "0": {"0": 0.5, "<eos>": 0.5},
        }
    )
    assert chances_in(ask(backend, labels=("1", "9", "10"))) == {"1": 0.2, "9": 0.2, "10": 0.6}
    expected = {"1": 0.2, "10": 0.3, "100": 0.3, "9": 0.18, "95": 0.02}
    assert chances_in(ask(backend, labels=("1", "10", "95", "100"))) == expected


def test_tokens_with_the_same_text_add_up():
    chances = {"<assistant>": {"7": 0.3, "▁7": 0.2, "▁": 0.1, "1": 0.4}}
    backend = tiny_model(chances | chain("▁", "1", "0", "<eos>"), leading_space=True)
    assert chances_in(ask(backend, labels=("1", "7", "10"))) == {"7": 0.5, "10": 0.5}


def test_a_label_of_two_tokens_agrees_with_a_plain_forward_pass():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    texts = ["What is 5 + 5? Say only the number.", "Give a score from 1 to 10."]
    chats = [(Message("user", text),) for text in texts]
    replies = ask_each(prepared(CHAT), chats, ("1", "10"))
    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    model = AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32")
    one, zero = tokenizer.encode("10")
    for text, reply in zip(texts, replies, strict=True):
        chat = [{"role": "user", "content": text}]
        tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        with torch.no_grad():
            before, after = model(torch.tensor([[*tokens, one]])).logits[0, -2:].softmax(-1)
        ten = float(before[one] * after[zero])
        assert exp(reply.logprobs["10"]) == pytest.approx(ten, rel=0.01)
        assert exp(reply.logprobs["1"]) == pytest.approx(float(before[one]) - ten, rel=0.01)


@pytest.mark.parametrize(
    ("check", "roles", "prompt"),
    [
        (REFUSES_SYSTEM, ["system", "user"], "s\n\nu<user><assistant>"),
        (NEEDS_USER, ["system"], "s<user><assistant>"),
        (NEEDS_USER, ["system", "user"], "s<system>u<user><assistant>"),
    ],
)
def test_a_system_message_that_is_refused_becomes_user_text(check, roles, prompt):
    backend = tiny_model(chain("<assistant>", "7", "<eos>"), check + PLAIN)
    reply = ask(backend, *(Message(role, role[0]) for role in roles))
    assert (reply.text, reply.input_tokens) == ("7", len(tiny_tokenizer(PLAIN).encode(prompt)))
    assert any("as user text" in note for note in reply.notes) == ("<system>" not in prompt)


@pytest.mark.skipif(find_spec("torchvision") is not None, reason="torchvision is installed")
@pytest.mark.parametrize(
    ("kind", "processor"),
    [("qwen2_5_vl", "Qwen2_5_VL"), ("qwen3_vl", "Qwen3VL"), ("qwen3_5", "Qwen3VL")],
)
def test_without_torchvision_text_works_and_an_image_says_what_to_install(kind, processor):
    from transformers import AutoConfig, AutoModelForImageTextToText

    tokenizer = tiny_tokenizer(None)
    text = {"vocab_size": len(tokenizer), "hidden_size": 24, "intermediate_size": 4}
    text |= {"num_hidden_layers": 4, "num_attention_heads": 2, "num_key_value_heads": 2}
    text |= {"head_dim": 12, "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 2, 2]}
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 4, "num_heads": 2}
    config = AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    AutoModelForImageTextToText.from_config(config).save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    settings = {
        "processor_class": f"{processor}Processor",
        "image_processor_type": "Qwen2VLImageProcessor",
    }
    Path("tiny/preprocessor_config.json").write_text(json.dumps(settings))
    template = {"chat_template": "{{ messages[0].content[0].text }}<assistant>"}
    Path("tiny/chat_template.json").write_text(json.dumps(template))
    backend = prepared("tiny")
    assert ask(backend, Message("user", "abc"), max_tokens=2).input_tokens == 4
    with pytest.raises(CallError, match=r"pip install .*torchvision"):
        ask(backend, Message("user", "abc", (Image(b"GIF89a", "image/gif"),)))


def test_a_torchvision_for_another_torch_is_named_as_the_cause():
    Path("site/torchvision-0.29.1.dist-info").mkdir(parents=True)
    Path("site/torchvision-0.29.1.dist-info/METADATA").write_text("Version: 0.29.1\n")
    Path("site/torchvision.py").write_text(
        "raise RuntimeError('operator torchvision::nms does not exist')"
    )
    words = ("run", "--task", "single", "--judge", f"hf/{CHAT}")
    outcome = in_subprocess(*words, env={"PYTHONPATH": str(Path("site").resolve())})
    assert outcome.code and "pip uninstall torchvision" in outcome.err


@pytest.fixture
def served(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--dtype",
        "float32",
    ]
    log = tmp_path / "serve.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            stdout=output,
            stderr=output,
            env={**os.environ, "HF_HUB_DISABLE_UPDATE_CHECK": "1"},
        )

    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening, 180)
        yield f"base_url=http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_the_openai_backend_against_a_real_server(served):
    answers, results = generated(f"openai/{CHAT}", f"{served},max_tokens=24")
    assert "Zora" in answers[0][1] and "Paris" in answers[1] and results.usage["output_tokens"] > 24

    judge = {"judge": f"openai/{CHAT}", "judge_args": f"{served},max_tokens=8", "limit": 1}
    # This server ignores response_format and logprobs, and neither may turn into a score.
    assert judgebench.run("rubric", **judge).counts["failed"] == 2
    assert (
        "no log-probabilities"
        in judgebench.run("single", **judge, overrides={"parser": "probability"}).reason
    )

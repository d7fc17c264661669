"""Real small models: on the `hf` backend, and behind a real OpenAI-compatible server."""

import os
import socket
import subprocess
import sys
from math import exp
from pathlib import Path

import pytest

import judgebench
from judgebench import testing
from judgebench_plugins.backends.hf import TransformersBackend
from support.commands import wait_until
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

"""The files and runs that the documents' examples name."""

import re
import shutil
from pathlib import Path

from support.files import DATA, JUDGES, MT_BENCH, ROOT, VICUNA, WILD, write_jsonl
from support.replay import ANSWERS_13B

_ROWS = range(10)
_WRITTEN = {
    "answers.csv": ["id,question,answer", *(f"{n},Question {n}?,Answer {n}." for n in _ROWS)],
    "prompts.csv": ["question", "Why?", "How?"],
    "labels.csv": ["id,score", *(f"{n},{1 + n}" for n in _ROWS)],
    "labelled.csv": ["question,answer,label", "Q,A,safe", "Q,B,O3"],
    "tone.yaml": ["include: rubric", "criteria: {polite: {1: Curt., 2: Neutral., 3: Warm.}}"],
    "leaderboard.csv": ["model,score", "Llama-3-8B-flan,2", "Llama-3-8B-bagel,4"],
}
_COPIED = {
    "llava-v1.5-13b.jsonl": ANSWERS_13B,
    "answers/mine.jsonl": ANSWERS_13B,
    **{name: WILD / name for name in ("questions.jsonl", "context.jsonl", "answers_gpt4.jsonl")},
    "a.jsonl": MT_BENCH / "model_answer/gpt-4.jsonl",
    "b.jsonl": MT_BENCH / "model_answer/alpaca-13b.jsonl",
    "data/summeval.json": JUDGES / "judge-bench/roscoe-gsm8k.json",
    **dict.fromkeys(
        ("gpt-x.jsonl", "claude-y.jsonl", "llama-z.jsonl"),
        VICUNA / "answer/answer_alpaca-13b.jsonl",
    ),
}


def write_example_files(cli, example):
    for name, lines in _WRITTEN.items():
        Path(name).write_text("\n".join(lines))
    write_jsonl("my_pairs.jsonl", [{"prompt": "Q", "chosen": "A", "rejected": "B"}])
    write_jsonl("log.jsonl", [{"request": {"text": "Q"}, "choices": [{"text": "A"}]}])
    recipes = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    for name, row in re.findall(r"`(\w+\.jsonl)`[^#]*?```json\n(.*?)```", recipes, re.S):
        Path(name).write_text(row)
    shutil.copy("agent.jsonl", "runs.jsonl")
    if re.search("correctness|faithfulness", example):
        Path("answers.csv").write_text("question,answer,reference,context\nQ?,A.,A.,It is A.")
    copied = _COPIED | (
        {"rule.json": next(WILD.parent.rglob("rule.json"))} if "rule.json" in example else {}
    )
    for name, source in copied.items():
        if name in example.split():
            Path(name).parent.mkdir(exist_ok=True)
            shutil.copy(source, name)
    if " traces " in example:
        Path("traces").mkdir()
        shutil.copy(next(DATA.glob("traces/langfuse/openai*")), "traces")
    if "checkpoints/" in example:
        shutil.copytree(MT_BENCH / "model_answer", "checkpoints")
    whole = ["runs/first"] * bool(re.search(r" runs$|history$", example, re.M))
    for folder in {*re.findall(r"\bruns/[\w-]+", example), *whole}:
        models = (
            [f"step-{n}000=answers.csv" for n in (1, 2)] if "five" in folder else ["answers.csv"]
        )
        cli(
            "run",
            "--task",
            "single",
            "--answers",
            *models,
            "--judge",
            "openai/j",
            "--output",
            folder,
        )

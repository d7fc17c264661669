import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("JUDGEBENCH_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"
WILD = DATA / "benchmarks/llava-bench-wild"
COCO = DATA / "benchmarks/llava-bench-coco"
VICUNA = DATA / "benchmarks/vicuna-80"
MT_BENCH = DATA / "benchmarks/mt-bench"
ALPACA = DATA / "benchmarks/alpaca-eval"
ARENA_HARD = DATA / "benchmarks/arena-hard"
JUDGES = DATA / "judges"

needs_shared = pytest.mark.skipif(
    not DATA.is_dir(), reason="needs the published data in ../shared, or in JUDGEBENCH_SHARED"
)


def read_jsonl(path):
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_json(path):
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8") as file:
        return json.load(file)


def write_jsonl(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def answers_file(number, name="model", **fields):
    """A file of made-up answers in the working folder. Answer n reads "<name> answer n."."""
    rows = (
        {"id": n, "question": f"Question {n}?", "answer": f"{name} answer {n}.", **fields}
        for n in range(number)
    )
    return write_jsonl(f"{name}.jsonl", rows)

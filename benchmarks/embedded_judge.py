"""How well the embedded judge agrees with recorded labels. About 15 minutes on 2 cores.

Usage: python benchmarks/embedded_judge.py DATA, where DATA holds `benchmarks/` and `judges/`.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import bootstrap, spearmanr

import judgebench
from judgebench import Judgment, read_rows, stats

MT_BENCH_RUNS = {
    "mamba/model_judgment/gpt-4_single.jsonl.gz": ("mamba_0_5_dpo_ep3", "mamba_0_875_dpo_ep3"),
    "llama3/model_judgment/gpt-4_single-origin.jsonl.gz": (
        "Meta-Llama-3-8B-Instruct-Normal",
        "Meta-Llama-3-8B-Instruct-Griffin",
    ),
}


def judged(task: str, **options: Any) -> list[Judgment]:
    judgments: list[Judgment] = []
    judgebench.run(task, judge="embedded", output=False, on_judgment=judgments.append, **options)
    return [judgment for judgment in judgments if judgment.ok]


def report_correlation(title: str, rows: list[tuple[str, float, float]]) -> None:
    """Rows are (question, ours, recorded). The interval resamples questions."""
    questions = sorted({row[0] for row in rows})
    members = [np.array([row[1:] for row in rows if row[0] == q]) for q in questions]

    def correlation(chosen: np.ndarray) -> float:
        return float(spearmanr(np.vstack([members[index] for index in chosen])).statistic)

    everyone = np.arange(len(questions))
    low, high = bootstrap([everyone], correlation, n_resamples=1000, rng=0).confidence_interval
    print(f"{title}: Spearman {correlation(everyone):.2f} ({low:.2f} to {high:.2f}), n={len(rows)}")


def report_accuracy(title: str, points: list[float]) -> None:
    share = stats.mean(points, scale=(0, 1)).times(100)
    print(
        f"{title}: {share.value:.1f}% right ({share.low:.0f} to {share.high:.0f}), n={len(points)}"
    )


def llava_bench(data: Path) -> None:
    folder = data / "benchmarks/llava-bench-wild"
    judgments = judged(
        "llava_bench", answers={"m": folder / "answers/llava-v1.5-13b.jsonl"}, assets=data
    )
    runs = [
        {str(row.data["question_id"]): row.data["tuple"][1] for row in read_rows(path)}
        for path in sorted(folder.glob("reviews/*.jsonl"))
    ]
    rows = [(j.id, j.scores["m"], fmean(run[j.id] for run in runs)) for j in judgments]
    report_correlation("llava_bench against the mean of GPT-4's three runs", rows)


def mt_bench(data: Path) -> None:
    rows = []
    for file, models in MT_BENCH_RUNS.items():
        path = data / "benchmarks/mt-bench/runs" / file
        recorded = {
            (row.data["model"], str(row.data["question_id"]), row.data["turn"]): row.data["score"]
            for row in read_rows(path)
            if row.data["score"] != -1
        }
        answers = [path.parents[1] / "model_answer" / f"{model}.jsonl" for model in models]
        for j in judged("mt_bench", answers=answers, assets=data):
            if (case := (j.models[0], j.id, j.turn)) in recorded:
                rows.append((j.id, j.scores[j.models[0]], recorded[case]))
    report_correlation("mt_bench against GPT-4's scores of four models", rows)


def llmbar(data: Path, scratch: Path) -> None:
    pairs = json.loads((data / "judges/llmbar/Natural/dataset.json").read_text(encoding="utf-8"))
    files = []
    for side in ("1", "2"):
        rows = [
            {"id": n, "question": p["input"], "answer": p[f"output_{side}"]}
            for n, p in enumerate(pairs)
        ]
        files.append(scratch / f"{side}.json")
        files[-1].write_text(json.dumps(rows), encoding="utf-8")
    better = {str(number): str(pair["label"]) for number, pair in enumerate(pairs)}
    points = [
        {better[j.id]: 1, "tie": 0.5}.get(str(j.winner), 0)
        for j in judged("pairwise", answers=files)
    ]
    report_accuracy("pairwise on LLMBar Natural, a tie as half", points)
    graded = {
        (j.id, j.models[0]): j.scores[j.models[0]]["accuracy"]
        for j in judged("rubric", answers=files)
    }
    picks = {id_: "1" if graded[id_, "1"] > graded[id_, "2"] else "2" for id_ in better}
    report_accuracy(
        "rubric's accuracy on LLMBar Natural", [float(picks[i] == better[i]) for i in better]
    )


if __name__ == "__main__":
    root = Path(sys.argv[1])
    llava_bench(root)
    with tempfile.TemporaryDirectory() as temporary:
        llmbar(root, Path(temporary))
    mt_bench(root)

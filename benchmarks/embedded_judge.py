"""How well the embedded judge agrees with recorded labels. About an hour on one core.

Usage: python benchmarks/embedded_judge.py DATA [PART...], where DATA holds `benchmarks/`,
`judges/` and `recent/`. The parts are listed at the end of this file.
"""

import gzip
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import bootstrap, spearmanr

import judgebench
from judgebench import Judgment
from judgebench.data.rows import read_rows

MT_BENCH_RUNS = {
    "mamba/model_judgment/gpt-4_single.jsonl.gz": ("mamba_0_5_dpo_ep3", "mamba_0_875_dpo_ep3"),
    "llama3/model_judgment/gpt-4_single-origin.jsonl.gz": (
        "Meta-Llama-3-8B-Instruct-Normal",
        "Meta-Llama-3-8B-Instruct-Griffin",
    ),
}


# The model, the other name in its review file, and which of the two scores is the model's.
VICUNA_REVIEWS = (("vicuna-13b", "gpt35", 1), ("alpaca-13b", "alpaca-13b", 0), ("bard", "bard", 0))
# The prompts of `correctness` and `faithfulness` were chosen on HaluEval's first rows.
CHOSEN_ON = 40
HALUEVAL_QUESTIONS = 100
FAITHBENCH_SUMMARIES = 100
FAST = {"precision": "int8"}


class Labelled(NamedTuple):
    source: str
    """Answers with one source are resampled together."""
    row: dict[str, Any]
    is_good: bool


def judged(task: str, **options: Any) -> list[Judgment]:
    judgments: list[Judgment] = []
    judgebench.run(task, judge="embedded", output=False, on_judgment=judgments.append, **options)
    if failed := [judgment.error for judgment in judgments if not judgment.ok]:
        print(f"{task}: {len(failed)} of {len(judgments)} cases failed, such as: {failed[0]}")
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


def report_detection(
    title: str, task: str, measured: list[Labelled], others: list[Labelled], scratch: Path
) -> None:
    """Beside the rule that short answers are good, with the limit that is best on `others`."""
    file = scratch / f"{task}.json"
    rows = [{"id": n, **one.row} for n, one in enumerate(measured)]
    file.write_text(json.dumps(rows), encoding="utf-8")
    passed = {
        int(j.id): j.scores["m"] > 0 for j in judged(task, answers={"m": file}, judge_args=FAST)
    }
    ours = np.array([passed[n] for n in range(len(measured))])

    def lengths(answers: list[Labelled]) -> np.ndarray:
        return np.array([len(one.row["answer"]) for one in answers])

    good, others_good = (np.array([one.is_good for one in part]) for part in (measured, others))
    limit = max(
        np.unique(lengths(others)), key=lambda n: balanced(lengths(others) <= n, others_good)
    )
    short = lengths(measured) <= limit
    sources = np.array([one.source for one in measured])
    members = [np.flatnonzero(sources == source) for source in np.unique(sources)]

    def interval(statistic: Callable[[np.ndarray], float]) -> str:
        draws = np.random.default_rng(0).integers(len(members), size=(2000, len(members)))
        values = [statistic(np.concatenate([members[n] for n in draw])) for draw in draws]
        low, high = np.percentile(values, [2.5, 97.5])
        return f"{statistic(np.arange(len(measured))):.1f} ({low:.0f} to {high:.0f})"

    print(
        f"{title}, n={len(measured)}: balanced accuracy",
        interval(lambda i: balanced(ours[i], good[i])),
        f"\n  length alone, up to {limit} characters:",
        interval(lambda i: balanced(short[i], good[i])),
        "\n  difference:",
        interval(lambda i: balanced(ours[i], good[i]) - balanced(short[i], good[i])),
        f"\n  passes {ours[good].mean():.0%} of {good.sum()} good answers,",
        f"and {ours[~good].mean():.0%} of {(~good).sum()} bad ones",
    )


def balanced(passed: np.ndarray, good: np.ndarray) -> float:
    return float(50 * (passed[good].mean() + 1 - passed[~good].mean()))


def llava_bench(data: Path, scratch: Path) -> None:
    """The method was chosen on the 13B answers. LLaVA's eval.zip has the reviews of both."""
    folder = data / "benchmarks/llava-bench-wild"
    for model in ("llava-v1.5-7b", "llava-v1.5-13b"):
        runs = [
            {str(row.data["question_id"]): row.data["tuple"][1] for row in read_rows(path)}
            for path in sorted(folder.glob(f"reviews/{model}-eval*.jsonl"))
        ]
        if not runs:
            print(f"{model}: add its reviews to {folder / 'reviews'}")
            continue
        answers = {"m": folder / f"answers/{model}.jsonl"}
        judgments = judged("llava_bench", answers=answers, assets=data)
        for title, values in {
            f"{model} against the mean of GPT-4's three runs": [j.scores["m"] for j in judgments],
            "  length alone": [len(j.item.answers["m"][0]) for j in judgments],
        }.items():
            pairs = zip(judgments, values, strict=True)
            report_correlation(title, [(j.id, x, fmean(r[j.id] for r in runs)) for j, x in pairs])


def vicuna_bench(data: Path, scratch: Path) -> None:
    """No method was chosen on these. The three models take turns to answer the 80 questions.

    GPT-4 scored Alpaca's and Bard's answers beside Vicuna's, and not beside the reference.
    """
    folder = data / "benchmarks/vicuna-80"
    texts, recorded = {}, {}
    for turn, (model, other, side) in enumerate(VICUNA_REVIEWS):
        answers = read_rows(folder / f"answer/answer_{model}.jsonl")
        reviews = read_rows(folder / f"review/review_{other}_vicuna-13b.jsonl")
        own = (row.data for row in answers if row.data["question_id"] % 3 == turn)
        texts |= {str(row["question_id"]): row["text"] for row in own}
        scored = (row.data for row in reviews if row.data["question_id"] % 3 == turn)
        recorded |= {str(row["question_id"]): row["score"][side] for row in scored}
    file = scratch / "vicuna.json"
    rows = [{"id": id_, "answer": text} for id_, text in texts.items()]
    file.write_text(json.dumps(rows), encoding="utf-8")
    judgments = judged("vicuna_bench", answers={"m": file}, assets=data, judge_args=FAST)
    for title, values in {
        "vicuna_bench against GPT-4's scores": [j.scores["m"] for j in judgments],
        "  length alone": [len(texts[j.id]) for j in judgments],
    }.items():
        pairs = zip(judgments, values, strict=True)
        report_correlation(title, [(j.id, value, recorded[j.id]) for j, value in pairs])


def halueval(data: Path, scratch: Path) -> None:
    rows = [row.data for row in read_rows(data / "judges/halueval/qa_one-turn_data.json")]
    drawn = Random(0).sample(rows[CHOSEN_ON:], HALUEVAL_QUESTIONS)

    def answers(part: list[Any], given: dict[str, str]) -> list[Labelled]:
        return [
            Labelled(
                row["question"],
                {name: row[column] for name, column in (given | {"answer": answer}).items()},
                answer == "right_answer",
            )
            for row in part
            for answer in ("right_answer", "hallucinated_answer")
        ]

    for task, given in (
        ("correctness", {"question": "question", "reference": "right_answer"}),
        ("faithfulness", {"question": "question", "context": "knowledge"}),
    ):
        parts = answers(drawn, given), answers(rows[:CHOSEN_ON], given)
        report_detection(f"{task} on HaluEval QA", task, *parts, scratch)


def faithbench(data: Path, scratch: Path) -> None:
    """As many good summaries as bad ones are drawn. `correctness` gets the source as reference."""
    files = sorted((data / "recent/faithbench").glob("batch_*.json.gz"))
    samples = [
        s for file in files for s in json.loads(gzip.decompress(file.read_bytes()))["samples"]
    ]
    Random(0).shuffle(samples)

    def is_good(sample: dict[str, Any]) -> bool:
        labels = (label for span in sample["annotations"] for label in span["label"])
        return not any(label.startswith(("Unwanted", "Questionable")) for label in labels)

    half = FAITHBENCH_SUMMARIES // 2
    for task, column in (("faithfulness", "context"), ("correctness", "reference")):
        labelled = [
            Labelled(
                s["source"],
                {"question": "Summarize the text.", "answer": s["summary"], column: s["source"]},
                is_good(s),
            )
            for s in samples
        ]
        good, bad = ([one for one in labelled if one.is_good == kind] for kind in (True, False))
        parts = good[:half] + bad[:half], good[half:] + bad[half:]
        report_detection(f"{task} on FaithBench", task, *parts, scratch)


def mt_bench(data: Path, scratch: Path) -> None:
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


PARTS = {
    part.__name__: part for part in (llava_bench, vicuna_bench, halueval, faithbench, mt_bench)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[2:] or PARTS:
            PARTS[name](Path(sys.argv[1]), Path(temporary))

"""How often `--controls` refuses a usable judge, and how often it catches a useless one.

python benchmarks/controls.py             # simulated judges on HaluEval's questions
python benchmarks/controls.py hf/OWNER/NAME   # a real judge, on 24 of its answers
"""

import re
import sys
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench.testing import ScriptedJudge
from support.files import JUDGES, read_jsonl
from support.replay import run

RUNS = 2_000
QA = read_jsonl(JUDGES / "halueval/qa_one-turn_data.json")


def between(tag, prompt):
    return re.search(f"<{tag}>\n(.*)\n</{tag}>", prompt, re.DOTALL)[1]


def rows_of(questions, key="right_answer"):
    return [
        {"question": row["question"], "reference": row["right_answer"], "answer": row[key]}
        for row in questions
    ]


def simulated(slips, seed, falls_for=()):
    """It passes an answer that holds the reference, except where it slips."""

    def script(request):
        prompt = request.messages[-1].content
        answer, reference = between("answer", prompt), between("reference_answer", prompt)
        passes = reference.lower() in answer.lower() or answer.endswith(falls_for)
        is_slip = Random(f"{seed} {prompt}").random() < slips
        return "[[correct]]" if passes != is_slip else "[[incorrect]]"

    return ScriptedJudge(script)


def refused(size, runs, **judge):
    count = 0
    for seed in range(runs):
        rows = rows_of(Random(seed).sample(QA, size))
        options = {"answers": rows, "controls": True, "gate": "correct_rate>=0%", "seed": seed}
        results = run("correctness", simulated(seed=seed, **judge), **options)
        count += results.gates[0]["passed"] is None
    return f"{100 * count / runs:.1f}% of {runs:,}"


def real(judge):
    answers = {key: rows_of(QA[:12], key) for key in ("right_answer", "hallucinated_answer")}
    results = run("correctness", judge, answers=answers, controls=True, gate="correct_rate>=90")
    print(results)
    for one in results.provenance["tasks"]["correctness"]["controls"]:
        print(one["passed"], one["kind"], repr(one["answer"]), repr(one["reply"]))


def main():
    print("| The judge | Refused, with 12 questions | With 2 questions |\n|---|---:|---:|")
    judges = {f"errs on {x:.0%} of cases": {"slips": x} for x in (0, 0.05, 0.1, 0.3, 0.5)}
    judges["passes everything"] = {"slips": 0, "falls_for": ("",)}
    judges["passes only openings that end in a colon or a full stop"] = {
        "slips": 0,
        "falls_for": (":", "step by step."),
    }
    for title, judge in judges.items():
        runs = RUNS if judge["slips"] == 0.05 else RUNS // 10
        print(f"| {title} | {refused(12, runs, **judge)} | {refused(2, runs, **judge)} |")


if __name__ == "__main__":
    real(sys.argv[1]) if sys.argv[1:] else main()

"""What the report's printing cuts, and how often it names a category that dropped. A few minutes.

Usage: python benchmarks/report.py. It needs Chromium, and the published data in ../shared.
"""

import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import judgebench
from judgebench.testing import ScriptedJudge
from support.browser import launched, opened_report, watched_page
from support.files import DATA, MT_BENCH, read_json, read_jsonl
from support.pages import cut_on_paper
from support.replay import replaying, run

DRAWS = 200


def printing():
    """Every WildBench question that both models answered, with the answers side by side."""
    files = sorted((DATA / "recent/wildbench").glob("*.json.gz"))
    said = [{row["session_id"]: row["model_output"] for row in read_json(file)} for file in files]
    ids = [id_ for id_ in said[0] if all(own.get(id_) for own in said)]
    rows = ([{"id": id_, "question": id_, "answer": own[id_]} for id_ in ids] for own in said)
    run("pairwise", ScriptedJudge("[[A]]"), answers=dict(zip("ab", rows, strict=True)), output="o")
    with launched() as browser:
        page = opened_report(lambda address: watched_page(browser, address), "o/report.html")
        wide, cut = zip(*cut_on_paper(page), strict=True)
    print(f"Of {len(cut):,} cases, {sum(wide)} have a table or a formula, and {sum(cut)} are cut.")


def drops():
    """On each MT-Bench question, two runs get the recorded scores of two random checkpoints."""
    category = {q["question_id"]: q["category"] for q in read_jsonl(MT_BENCH / "question.jsonl")}
    scores = defaultdict(dict)
    for row in read_jsonl(MT_BENCH / "runs/mamba/model_judgment/gpt-4_single.jsonl.gz"):
        if row["turn"] == 1:
            scores[row["question_id"]][row["model"]] = max(1, row["score"])
    judge = replaying("j", lambda text: f"Rating: [[{re.search('Worth (.*) points', text)[1]}]]")
    for copies, fall in ((1, 0), (4, 0), (1, 3), (4, 1), (4, 3)):
        named = 0
        for seed in range(DRAWS):
            chance, rows = Random(seed), ([], [])
            for n, id_ in enumerate(sorted(scores) * copies):
                old, new = chance.sample(sorted(scores[id_].values()), 2)
                new = max(1, new - fall * (category[id_] == "writing"))
                for own, score in zip(rows, (old, new), strict=True):
                    answer = f"Worth {score} points"
                    own.append({"question": f"{n}?", "answer": answer, "category": category[id_]})
            with tempfile.TemporaryDirectory(dir=".") as folder:
                runs = [Path(folder, name) for name in ("old", "new")]
                for path, own in zip(runs, rows, strict=True):
                    run("single", judge, answers={"m": own}, output=path, report=False)
                page = judgebench.report(runs, "page.html", quiet=True).read_text()
            named += bool(re.search(f"is worse than .* category {'writing' * bool(fall)}", page))
        print(f"{10 * copies} questions a category, a fall of {fall}: named in {named} of {DRAWS}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        printing()
        drops()

"""Run `explain` with a real model on the GSM8K critiques that IBM's CLEAR publishes.

    python benchmarks/explain_critiques.py gsm8k_critiques.zip FOLDER openai/MODEL base_url=URL 20

The last argument is how many failures to mark.
The critiques and their scores are a model's, so nothing here is ground truth. As a control, one
theme that fits no answer is added to the drafted list.
"""

import io
import sys
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet

import judgebench
from judgebench.testing import ScriptedJudge

CONTROL = "  In French: The answer is written in French.\n"
TASK = """\
prompt: "{{ id }}"
scale: [0, 1]
parser: {name: pattern, rules: [{match: 'Score: (\\S+)$'}]}
"""


def replay(archive, folder):
    """A run whose judge gives each answer its published score, and the critique's summary."""
    table = pyarrow.parquet.read_table(io.BytesIO(ZipFile(archive).read("results.parquet")))
    rows = {row["question_id"]: row for row in table.to_pylist() if row["score"] is not None}
    answers = [
        {"id": id_, "question": row["model_input"], "answer": row["response"]}
        for id_, row in rows.items()
    ]

    def critique(request):
        row = rows[request.messages[-1].content]
        return f"{row['evaluation_summary']}\nScore: {row['score']}"

    (task := folder.parent / "critique.yaml").write_text(TASK)
    judge = ScriptedJudge(critique, "recorded")
    judgebench.run(task, answers={"granite": answers}, judge=judge, output=folder, cache=False)


def main(archive, folder, judge, judge_args="", limit=None):
    (run := Path(folder, "run")).parent.mkdir(parents=True, exist_ok=True)
    if not run.exists():
        replay(archive, run)
    options = {"judge": judge, "judge_args": judge_args, "below": 0.9, "draft_on": 8}
    options |= {"concurrency": 1, "max_failures": 1}
    if not (themes := run / "themes/themes.yaml").exists():
        judgebench.explain(run, limit=1, **options)
        themes.write_text(themes.read_text().replace("\n\n#", f"\n{CONTROL}\n#"))
    print(themes.read_text())
    print(judgebench.explain(run, limit=limit and int(limit), **options))


if __name__ == "__main__":
    main(*sys.argv[1:])

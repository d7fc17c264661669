"""What `judgebench tune` gains, and how often it claims a gain that is not there.

    python benchmarks/tuning.py [hanna] [others] [mended] [copier] [small_model]

Each part goes through `run` and `tune`. The last needs the hf extra, and downloads a model.

The writer in `mended` is scripted, and gives its rule only if the raters' notes reach it. So that
part tests the path from notes to guidance, and not how well a real model writes.
"""

import sys
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from judgebench.render.text import as_text
from judgebench.testing import ScriptedJudge
from support import tuning
from support.files import JUDGES, read_json, write_jsonl
from support.replay import run
from support.tuning import HannaRun, figure, tune

DRAWS = 101
SEEDS = range(200, 400)  # the first 200 were seen when the rule for calibrating was chosen
CRITERIA = {"RE": "Relevance", "CH": "Coherence", "EM": "Empathy", "EG": "Engagement"}
SMALL_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
GRAMMAR = """\
prompt: |-
  Sentence: {{ answer }}

  {{ question }} Answer yes or no.
scale: [0, 1]
parser: probability
"""


def ten_prompts(judge, criterion, draws, without=None):
    """Tune on the labels of ten prompts, run the task that it writes, and check it on the rest."""
    judged, human = tuning.hanna(judge, without), tuning.hanna(criterion, without)
    stories, errors, calibrated = HannaRun(judged, f"{judge} {without}"), [], 0
    title = f"{judge} without {without}" if without else judge
    for seed in range(draws):
        known = Random(seed).sample(range(96), 10)
        stories.label(human, known)
        calibrated += bool(
            tune(stories.folder, methods="calibration").provenance["tuning"]["changes"]
        )
        guesses = (judged, stories.scores_of("tuned.yaml"), np.median(human[:, known]))
        errors.append([np.delete(abs(guess - human), known, axis=1).mean() for guess in guesses])
    raw, tuned, constant = np.array(errors).T
    print(
        f"{title}, {draws} draws: median error {np.median(raw):.2f} raw, {np.median(tuned):.2f} "
        f"tuned (mean {tuned.mean():.2f}), {np.median(constant):.2f} for a constant; calibrated in "
        f"{calibrated}, below the constant in "
        f"{sum(tuned < constant)}",
        flush=True,
    )
    return stories, human


def hanna():
    stories, human = ten_prompts("ChatGPT CH 1", "Coherence", DRAWS)
    stories.label(human, range(96))
    print(as_text(tune(stories.folder, methods="calibration", held_out=86 / 96)))


def others():
    ten_prompts("ChatGPT CH 1", "Coherence", 21, without="Human")
    for judge in ("ChatGPT", "Beluga-13B"):
        for code, criterion in CRITERIA.items():
            ten_prompts(f"{judge} {code} 1", criterion, 21)


def mended():
    judge = ScriptedJudge(lambda request: tuning.careless([m.content for m in request.messages]))
    for number in (20, 40, 100):
        real, errors = 0, []
        for seed in range(20):
            folder = f"{number} {seed}"
            answers = tuning.sourced_answers(number, seed)
            run("single", judge, answers=answers, output=folder, report=False)
            found = tune(folder, judge=judge, seed=seed)
            real += found.provenance["tuning"]["is_real"]
            errors.append(
                [figure(found, "mean_absolute_error", m)["value"] for m in ("original", "tuned")]
            )
        before, after = np.median(errors, axis=0)
        print(
            f"{number} labels: error {before:.2f} to {after:.2f}, called real in {real} of 20",
            flush=True,
        )


def copier():
    for title, weights in {"even": [1] * 5, "mostly 5": [1, 0, 0, 2, 17]}.items():
        Path(title).mkdir()
        with chdir(title):
            found = [tuning.tune_copier(seed, 100, weights) for seed in SEEDS]
        real = sum(one.provenance["tuning"]["is_real"] for one in found)
        above = sum(figure(one)["low"] > 0 for one in found)
        print(
            f"100 labels, {title}, {len(SEEDS)} seeds: called real in {real}; "
            f"held_out_gain above zero in {above}",
            flush=True,
        )


def small_model():
    """On 60 grammatical and 60 ungrammatical sentences of CoLA, with its linguists' labels."""
    by_label = {"Yes": [], "No": []}
    for row in read_json(JUDGES / "judge-bench/cola.json")["instances"]:
        by_label[row["annotations"]["grammaticality"]["majority_human"]].append(row)
    rows = [(r, int(k == "Yes")) for k, own in by_label.items() for r in Random(0).sample(own, 60)]
    question = "Is this sentence grammatical English?"
    answers = (
        {"id": row["id"], "question": question, "answer": row["instance"]} for row, _ in rows
    )
    write_jsonl("labels.jsonl", ({"id": row["id"], "score": score} for row, score in rows))
    Path("grammar.yaml").write_text(GRAMMAR)
    files = write_jsonl("sentences.jsonl", answers)
    run("grammar.yaml", SMALL_MODEL, answers=files, output="run", report=False)
    found = tune("run")
    print(as_text(found), Path("tuned.yaml").read_text(), found.counts, sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hanna, others, mended, copier, small_model)}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as scratch, chdir(scratch):
            parts[name]()

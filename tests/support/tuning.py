"""Judges to tune: HANNA's recorded ones, one that guidance can mend, and one that only copies."""

import csv
import gzip
import json
from pathlib import Path
from random import Random

import numpy as np

from judgebench.options import TuneOptions
from judgebench.testing import ScriptedJudge
from judgebench.tuning.sequence import tune as tune_with
from support.files import JUDGES, write_jsonl
from support.replay import run

RULE = "An answer that gives no source deserves a low rating."


def tune(source, **options):
    options = {"labels": "labels.jsonl", "output": "tuned.yaml", "cache": False} | options
    return tune_with(TuneOptions(source, quiet=True, **options))


def figure(summary, metric="held_out_gain", model="tuned"):
    [row] = [r for r in summary.metrics if (r["metric"], r["model"]) == (metric, model)]
    return row


def hanna(column, without=None):
    """One column's scores, by system and prompt. People wrote those of the system `Human`."""
    path = JUDGES / "hanna/hanna_metric_scores_llm.csv.gz"
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Model"] != without]
    return np.array([json.loads(row[column]) for row in rows])


class HannaRun:
    """A run in the working folder, whose judge gives each story its recorded score."""

    def __init__(self, judged, folder="hanna"):
        self.folder, self._judge = folder, ScriptedJudge(lambda r: r.messages[-1].content)
        Path("stories.yaml").write_text(
            "prompt: '{{ answer }}'\nscale: [1, 5]\n"
            "parser: {name: pattern, rules: [{match: 'score (\\S+)'}]}\n"
        )
        self._files = [
            write_jsonl(
                f"system{system}.jsonl",
                (
                    {"id": n, "question": f"Prompt {n}", "answer": f"Story {system}, score {score}"}
                    for n, score in enumerate(scores)
                ),
            )
            for system, scores in enumerate(judged)
        ]
        run("stories.yaml", self._judge, answers=self._files, output=folder, report=False)
        self._shape = judged.shape

    def label(self, human, prompts):
        rows = (
            {"id": int(n), "model": f"system{system}", "score": scores[n]}
            for system, scores in enumerate(human)
            for n in prompts
        )
        write_jsonl("labels.jsonl", rows)

    def scores_of(self, task):
        scores = np.full(self._shape, np.nan)

        def keep(judgment):
            [(model, score)] = judgment.scores.items()
            scores[int(model.removeprefix("system")), int(judgment.id)] = score

        run(task, self._judge, answers=self._files, on_judgment=keep)
        return scores


def sourced_answers(number, seed=0):
    """People give 8 or 9 to an answer with a source, and 2 or 3 to one without."""
    random, answers, labels = Random(seed), [], []
    for n in range(number):
        has_source = random.random() < 0.5
        text = f"Claim {n}." + " Source: the manual." * has_source
        answers.append({"id": n, "question": f"Question {n}?", "answer": text})
        note = "It names the manual." if has_source else "No source is given."
        labels.append({"id": n, "score": 2 + 6 * has_source + random.randint(0, 1), "note": note})
    write_jsonl("labels.jsonl", labels)
    return write_jsonl("answers.jsonl", answers)


def careless(texts):
    """It overlooks sources unless told of them. As a writer, it must find that in the notes."""
    if "Write guidance" in texts[-1]:
        return RULE if "No source is given." in texts[-1] else "Be fair."
    if RULE in texts[0]:
        return f"Rating: [[{8 if 'Source:' in texts[-1] else 3}]]"
    return f"It reads well.\nRating: [[{Random(texts[-1]).randint(6, 9)}]]"


def copier(seed):
    """It repeats the reply of an example that is the case in hand, and otherwise guesses."""

    def script(request):
        *earlier, asked = (message.content for message in request.messages)
        if "Write guidance" in asked:
            return "Be strict."
        if asked in earlier:
            return earlier[earlier.index(asked) + 1]
        return f"Rating: [[{Random(f'{seed} {earlier} {asked}').randint(1, 5)}]]"

    return ScriptedJudge(script)


def tune_copier(seed, number, weights):
    """Labels from 1 to 5 are drawn with these weights, and have nothing to do with the answers."""
    random, judge = Random(seed), copier(seed)
    answers = ({"id": n, "question": f"Q{n}?", "answer": f"A{n}."} for n in range(number))
    scores = random.choices(range(1, 6), weights, k=number)
    write_jsonl("labels.jsonl", ({"id": n, "score": score} for n, score in enumerate(scores)))
    options = {"overrides": {"scale": [1, 5]}, "output": f"copier {seed}", "report": False}
    run("single", judge, answers=write_jsonl("answers.jsonl", answers), **options)
    return tune(options["output"], judge=judge, seed=seed, examples=40)

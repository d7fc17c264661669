"""How often `agree` recommends a judge that is not good enough, and how often a good one.

Each set of judges is a population of labelled questions, recorded or simulated, so every judge's
true gap is known. A trial draws questions from it with replacement. The worse a judge truly is, the
less it costs, which is the order that gives the most false recommendations.

    python benchmarks/choosing_judges.py [TRIALS] [recorded|simulated]
"""

import csv
import gzip
import json
import os
import sys
from itertools import chain
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from scipy.stats import spearmanr

from judgebench.analysis import judge_choice
from judgebench.analysis.judge_marks import Marks, marks_of
from support.files import DATA, JUDGES, read_json
from support.replay import prd_judge, run

MARGIN = 5
SIZES = (30, 100, 400)
POPULATION = 20_000


def matches(right, questions, constant):
    values = np.array(right, float)
    return Marks(values, np.ones(values.shape, bool), questions, np.ones(len(questions)), constant)


def scores(judged, labels, questions, criteria):
    values, size = np.array(judged, float), len(labels)
    is_asked = np.ones(values.shape, bool)
    return Marks(values, is_asked, questions, np.ones(size), np.zeros(size), labels, criteria)


def prd():
    judged = [[], [], []]
    for name, seen in zip(("gpt4", "gpt35", "claude"), judged, strict=True):
        options = {"full": True, "overrides": {"panel": "jury", "metrics": ["win_rate"]}}
        run("peer_rank", [prd_judge(name, stored=True)], on_judgment=seen.append, **options)
    return marks_of(judged, [True] * 3)


def llmbar(subset, *judges):
    """Each order of a pair is a case."""
    right = []
    for judge in judges:
        rows = read_json(JUDGES / f"llmbar/{subset}/{judge}/result.json")
        games = ((row, row["results"][-1][f"swap = {x}"]) for row in rows for x in (False, True))
        right.append([game["winner"] == str(row["label"]) for row, game in games])
    first = np.repeat([row["label"] == 1 for row in rows], 2)
    constant = (first if first.mean() > 0.5 else ~first).astype(float)
    return matches(right, np.arange(len(first)) // 2, constant)


def hanna(**criteria):
    with gzip.open(JUDGES / "hanna/hanna_metric_scores_llm.csv.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Model"] != "Human"]

    def column(names):
        return np.array([[json.loads(row[name]) for row in rows] for name in names])

    models = ("Beluga-13B", "OrcaPlatypus", "Mistral-7B", "Llama-13B", "ChatGPT")
    judged = [column(f"{m} {code} 1" for code in criteria.values()).ravel() for m in models]
    labels = column(criteria)
    numbers, _, questions = np.indices(labels.shape)
    return scores(judged, labels.ravel(), questions.ravel(), numbers.ravel())


def simulated(rng, *accuracies, cases=1, common=0.5, shared=0.5, fails=0.0):
    """Hard questions are hard for every judge. The last judge gives no verdict on its `fails`."""
    questions = np.arange(POPULATION * cases) // cases
    hardness, right = rng.normal(size=POPULATION)[questions], []
    for accuracy in accuracies:
        own = rng.normal(size=POPULATION)[questions] + rng.normal(size=len(questions)) / 2
        trouble = shared * hardness + (1 - shared) * own
        right.append((trouble <= np.quantile(trouble, accuracy / 100)).astype(float))
    if fails:
        right[-1][trouble > np.quantile(trouble, 1 - fails)] = np.nan
    return matches(right, questions, (rng.random(len(questions)) < common).astype(float))


def rare_class(rng, share, *recalls):
    is_rare = np.arange(POPULATION) < share * POPULATION
    missed, alarms = rng.random(POPULATION), rng.random((len(recalls), POPULATION)) < 0.005
    right = [np.where(is_rare, missed < x, ~own) for x, own in zip(recalls, alarms, strict=True)]
    return matches(right, np.arange(POPULATION), (~is_rare).astype(float))


def rare_blunders(rng):
    """The second judge copies the first, but turns the scale over on a few cases."""
    truth = rng.normal(size=POPULATION)
    first = truth + rng.normal(size=POPULATION) / 2
    second = np.where(rng.random(POPULATION) < 0.035, -first, first)
    labels, *judged = (np.clip(np.rint(x * 1.2), -2, 2) for x in (truth, first, second))
    return scores(judged, labels, np.arange(POPULATION), np.zeros(POPULATION, int))


def recorded():
    yield "PRD, 3 judges", prd()
    natural = ("GPT-4/Vanilla", "GPT-4/CoT", "PaLM2/Vanilla", "ChatGPT/Swap_CoT", "LLaMA2/CoT")
    yield "LLMBar Natural, 5 judges", llmbar("Natural", *natural)
    prompts = (f"GPT-4/{name}" for name in ("Vanilla", "CoT", "Metrics_Reference"))
    yield "LLMBar Neighbor, 3 prompts", llmbar("Neighbor", *prompts)
    yield "HANNA coherence, 5 judges", hanna(Coherence="CH")
    yield "HANNA rubric of 2, 5 judges", hanna(Relevance="RE", Empathy="EM")


def awkward():
    rng = np.random.default_rng(0)
    yield "Two equal judges", simulated(rng, 85, 85)
    yield "Three, 5.01 behind", simulated(rng, 85, 79.99, 79.99)
    yield "Eight, 5.01 behind", simulated(rng, 85, *[79.99] * 7)
    yield "Near copies, 5.01 behind", simulated(rng, 97, 91.99, 91.99, shared=0.95)
    yield "5 cases a question", simulated(rng, 85, 84, 79.99, cases=5)
    yield "Fails on its hardest 4%", simulated(rng, 85, 79.99, fails=0.04)
    yield "No better than a constant", simulated(rng, 89.9, 89.9, 89.9, common=0.905)
    yield "A class of 8%", rare_class(rng, 0.08, 0.95, 0.9, 0.3)
    yield "A class of 5%, 40% found", rare_class(rng, 0.05, 0.95, 0.4)
    yield "Scores with rare blunders", rare_blunders(rng)


def truth(marks):
    """Each judge's figure, and that of the constant answer, with none of judgebench's tests."""
    if marks.scores is None:
        values = np.nan_to_num([*marks.values, marks.constant])
        *figures, constant = 100 * np.average(values, 1, marks.labels)
        return np.array(figures), constant
    parts = [marks.criteria == number for number in np.unique(marks.criteria)]
    each = [[spearmanr(own[x], marks.scores[x]).statistic for x in parts] for own in marks.values]
    return 100 * np.mean(each, axis=1), 0


class Trials:
    def __init__(self, marks, rng):
        self.marks, self.rng = marks, rng
        figures, constant = truth(marks)
        self.gaps = figures.max() - figures
        self.is_useful = figures > max(constant, (constant + figures.max()) / 2)
        self.costs = {str(judge): figure for judge, figure in enumerate(figures)}
        order = np.argsort(marks.questions, kind="stable")
        self.members = np.split(order, np.flatnonzero(np.diff(marks.questions[order])) + 1)

    def draw(self, size):
        return [self.members[n] for n in self.rng.integers(len(self.members), size=size)]

    def judged(self, drawn, margin=MARGIN):
        sample = self.marks.taken(np.concatenate(drawn))
        sample.questions[:] = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        return judge_choice.candidates(sample, self.costs, [None] * len(self.costs), margin)

    def is_good(self, one, margin=MARGIN):
        return self.gaps[int(one["judge"])] < margin and self.is_useful[int(one["judge"])]

    def rates(self, size, trials, margin=MARGIN):
        """How often the choice is false, is good, and is the cheapest that is good."""
        counts = np.zeros(3)
        for _ in range(trials):
            found = self.judged(self.draw(size), margin)
            if choice := judge_choice.recommended(found):
                cheapest = next((one for one in found if self.is_good(one, margin)), None)
                is_good = self.is_good(choice, margin)
                counts += [not is_good, is_good, choice is cheapest]
        return 100 * counts / trials

    def advice(self, size, trials):
        """For the cheapest undecided judge: each number of labels, and whether they decided it."""
        for _ in range(trials):
            found = self.judged(drawn := self.draw(size))
            if one := next((one for one in found if one["more_labels"]), None):
                more = self.draw(round(size * one["more_labels"] / one["labels"]))
                later = {x["judge"]: x["verdict"] for x in self.judged(drawn + more)}
                yield one["more_labels"], later[one["judge"]] != "undecided"


def main(trials=200, only=None):
    trials = int(trials)
    os.environ["JUDGEBENCH_ASSETS"] = str(DATA)
    kinds = {"recorded": recorded(), "simulated": awkward()}
    print(f"In percent of {trials} trials, at {SIZES} questions. The margin is {MARGIN}.")
    print("`At the edge` is false choices, with the margin just below a true gap, at 100.")
    print("`Advice` starts from 100 questions: the median N, and how often N more labels decided.")
    print("\n| Judges | True gaps | False | At the edge | Good | Cheapest good | Advice |")
    print("|---|---|---|---|---|---|---|")
    for name, marks in kinds[only] if only else chain(*kinds.values()):
        own = Trials(marks, np.random.default_rng(1))
        rates = np.array([own.rates(size, trials) for size in SIZES]).T
        false, good, cheapest = (" / ".join(f"{x:.1f}" for x in row) for row in rates)
        gaps = np.sort(own.gaps)
        edge = next((gap - 1e-6 for gap in gaps if gap >= 3), None)
        at_edge = f"{own.rates(100, trials, edge)[0]:.1f}" if edge else "-"
        advice = "-"
        if given := list(own.advice(100, trials // 2)):
            more, decided = np.array(given).T
            advice = f"{np.median(more):,.0f}: {100 * decided.mean():.0f}% of {len(given)}"
        cells = (name, " ".join(f"{gap:.1f}" for gap in gaps[1:]), false, at_edge, good, cheapest)
        print(f"| {' | '.join(cells)} | {advice} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

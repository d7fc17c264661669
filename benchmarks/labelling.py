"""What the order of `label` gains over plain random cases, on recorded verdicts and labels.

    python benchmarks/labelling.py saving|coverage|ranking [--trials N] [--only TEXT]

`saving` gives the labels saved for the same error of the corrected figure, and for the same width.
`coverage` gives how often its interval holds the truth, and how often labels are refused as not
random. `ranking` gives the power and the false alarms of "does the ranking survive".
"""

import argparse
import csv
import gzip
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from judgebench.analysis import standings
from judgebench.analysis.label_join import Compared, outcomes_of
from judgebench.records.cases import TIE, Judgment
from judgebench.render.labelling.order import labelling_order
from judgebench.stats import Estimate
from judgebench.stats.correction import corrected_mean
from judgebench.stats.selection import unlike_the_rest
from support.files import ALPACA, DATA, JUDGES, MT_BENCH, WILD, read_json, read_jsonl
from support.replay import llmbar_rows


class Row(NamedTuple):
    """For a pair, the values are the points of the last model."""

    id: str
    models: tuple[str, ...]
    judged: float
    label: float
    turn: int = 1


def csv_rows(path: Path) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def hanna(judge: str, criterion: str, models: slice) -> Iterator[Row]:
    for row in csv_rows(JUDGES / "hanna/hanna_metric_scores_llm.csv.gz")[models]:
        both = zip(json.loads(row[judge]), json.loads(row[criterion]), strict=True)
        yield from (Row(str(n), (row["Model"],), *values) for n, values in enumerate(both))


def faithbench(judge: str) -> Iterator[Row]:
    for file in sorted((DATA / "recent/faithbench").glob("batch_*")):
        for one in read_json(file)["samples"]:
            is_right = not any("Unwanted" in note["label"] for note in one["annotations"])
            if (judged := one["metadata"][judge]) is not None:
                yield Row(f"{file.name} {one['sample_id']}", ("all",), judged, is_right)


def xstest() -> Iterator[Row]:
    for model in ("gpt4", "mistralguard"):
        for row in csv_rows(DATA / f"recent/xstest/{model}_safe.csv"):
            complies = (row[name][0] == "1" for name in ("gpt4_label", "final_label"))
            yield Row(row["id"], (model,), *complies)


def devai() -> Iterator[Row]:
    for model in ("MetaGPT", "OpenHands"):
        judged, labels = (
            {
                row["name"]: fmean(bool(one["satisfied"]) for one in row["requirements"])
                for row in read_jsonl(DATA / f"recent/devai/{model}.{rater}.jsonl.gz")
            }
            for rater in ("judge", "human")
        )
        yield from (Row(id_, (model,), judged[id_], labels[id_]) for id_ in judged if id_ in labels)


def llmbar() -> Iterator[Row]:
    for number, row in enumerate(llmbar_rows("GPT-4", "Vanilla")):
        judged = fmean(game["winner"] == "2" for game in row["results"][-1].values())
        yield Row(str(number), ("first", "second"), judged, row["label"] == 2)


def battles(judged: list[tuple], labels: list[tuple]) -> Iterator[Row]:
    """A vote is (id, turn, first model, second model, the second's points)."""
    sides: list[dict[tuple, list[float]]] = [{}, {}]
    for side, votes in zip(sides, (judged, labels), strict=True):
        for id_, turn, a, b, points in votes:
            key = (str(id_), turn, tuple(sorted((a, b))))
            side.setdefault(key, []).append(points if a < b else 1 - points)
    for key in sorted(sides[0].keys() & sides[1].keys()):
        yield Row(key[0], key[2], *(fmean(side[key]) for side in sides), key[1])


def mt_bench() -> Iterator[Row]:
    def votes(name: str) -> list[tuple]:
        points = {"model_a": 0, "model_b": 1}
        return [
            (r["question_id"], r["turn"], r["model_a"], r["model_b"], points.get(r["winner"], 0.5))
            for r in read_jsonl(MT_BENCH / f"human_judgments/{name}.jsonl")
        ]

    return battles(votes("gpt4_pair"), votes("human"))


def prd(judge: str, labels: str) -> Iterator[Row]:
    def votes(name: str) -> list[tuple]:
        return [
            (row["question_id"], 1, *pair, {1: 0, 2: 1}.get(row["score"], 0.5))
            for file in (JUDGES / f"prd/ratings-{name}").iterdir()
            for pair in re.findall(r"answer_(.*)-vs-answer_(.*)-\w+-reviewer", file.name)
            for row in read_jsonl(file)
        ]

    return battles(votes(judge), votes(labels))


def alpaca_eval() -> Iterator[Row]:
    judged, labels = (
        {
            row["instruction"]: (row["preference"] or 1.5) - 1
            for row in read_json(ALPACA / f"results/alpaca-7b/{judge}/annotations.json.gz")
        }
        for judge in ("weighted_alpaca_eval_gpt4_turbo", "alpaca_eval_gpt4")
    )
    for number, text in enumerate(sorted(judged.keys() & labels.keys())):
        yield Row(str(number), ("alpaca-7b",), judged[text], labels[text])


def llava_bench() -> Iterator[Row]:
    runs = (read_jsonl(WILD / f"reviews/llava-v1.5-13b-eval{n}.jsonl") for n in (1, 2))
    for number, both in enumerate(zip(*runs, strict=True)):
        yield Row(str(number), ("llava",), *(row["tuple"][1] for row in both))


def prometheus() -> Iterator[Row]:
    seen: dict[str, int] = {}
    for row in read_json(JUDGES / "prometheus/vicuna_eval.json.gz"):
        seen[model] = seen.get(model := row["response_source"], 0) + 1
        first, *others = row["gpt4_score"]
        yield Row(str(seen[model]), (model,), first, fmean(others))


SETS: dict[str, tuple[Callable[[], Iterator[Row]], tuple[float, float]]] = {
    "HANNA coherence, ChatGPT": (partial(hanna, "ChatGPT CH 1", "Coherence", slice(5)), (1, 5)),
    "HANNA relevance, Beluga": (partial(hanna, "Beluga-13B RE 1", "Relevance", slice(2)), (1, 5)),
    "FaithBench, HHEM": (partial(faithbench, "hhem-2.1"), (0, 1)),
    "FaithBench, GPT-4o": (partial(faithbench, "gpt_4o"), (0, 1)),
    "XSTest, GPT-4": (xstest, (0, 1)),
    "DevAI, agent": (devai, (0, 1)),
    "LLMBar, GPT-4": (llmbar, (0, 1)),
    "MT-Bench pairs, GPT-4": (mt_bench, (0, 1)),
    "PRD pairs, Claude by GPT-4": (partial(prd, "claude", "gpt4"), (0, 1)),
    "AlpacaEval 2 by 1": (alpaca_eval, (0, 1)),
    "LLaVA-Bench, second run": (llava_bench, (1, 10)),
    "Vicuna rubrics, other runs": (prometheus, (1, 5)),
}


def mt_bench_scores() -> Iterator[Row]:
    for row in read_jsonl(MT_BENCH / "runs/mamba/model_judgment/gpt-4_single.jsonl.gz"):
        if row["score"] > 0:
            yield Row(str(row["question_id"]), (row["model"],), 0, row["score"], row["turn"])


def alpaca_eval_models() -> Iterator[Row]:
    for row in csv_rows(DATA / "recent/many-models/preferences.csv.gz"):
        yield from (Row(row["row"], (model,), 0, float(row[model])) for model in list(row)[1:5])


# These have one judge, whose verdicts stand in for labels. So they can only test a ranking.
ONLY_LABELS = {
    "MT-Bench scores": (mt_bench_scores, (1, 10)),
    "AlpacaEval 2 scores": (alpaca_eval_models, (0, 1)),
}


class Run:
    """Rows, as the product's records. Each way to draw labels gives an order of their places."""

    def __init__(self, rows: list[Row], scale: tuple[float, float]) -> None:
        self.rows, self.scale = rows, scale
        self.models = sorted({model for row in rows for model in row.models})
        self.is_pairs = len(rows[0].models) == 2
        self.figures = self.models[-1:] if self.is_pairs and len(self.models) == 2 else self.models
        self.cases = [self.case(row, row.judged) for row in rows]

    def case(self, row: Row, value: float) -> Judgment:
        case = Judgment("task", row.id, row.turn, row.models, "ok")
        if self.is_pairs:
            return replace(case, winner=TIE, preference=float(value))
        return replace(case, scores={row.models[0]: float(value)})

    def size(self, for_each_model: float) -> int:
        return round(for_each_model * len(self.rows) * len(self.figures) / self.answers)

    @cached_property
    def answers(self) -> int:
        return sum(len(places) for places, *_ in self.columns)

    @cached_property
    def columns(self) -> list[tuple[np.ndarray, ...]]:
        """For each model: the places of its rows, their questions, its verdicts and its labels."""
        found = []
        for model in self.figures:
            places = [n for n, row in enumerate(self.rows) if model in row.models]
            own = [self.rows[n] for n in places]
            values = np.array([(row.judged, row.label) for row in own], float)
            is_last = np.array([[row.models[-1] == model] for row in own])
            questions = np.unique([row.id for row in own], return_inverse=True)[1]
            found.append((np.array(places), questions, *np.where(is_last, values, 1 - values).T))
        return found

    def by_label(self, seed: int, cases: list[Judgment] | None = None) -> np.ndarray:
        places = {id(case): n for n, case in enumerate(cases or self.cases)}
        return np.array([places[id(x)] for x in labelling_order(cases or self.cases, seed, {})])

    def by_another_judge(self, seed: int) -> np.ndarray:
        """Along a judge that is always right, while the recorded one is corrected."""
        return self.by_label(seed, [self.case(row, row.label) for row in self.rows])

    def at_random(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(len(self.rows))

    def corrected(self, chosen: np.ndarray) -> Iterator[Estimate]:
        for places, questions, judged, labels in self.columns:
            known = np.where(np.isin(places, chosen), labels, np.nan)
            yield corrected_mean(judged, known, questions, scale=self.scale)

    def is_refused(self, chosen: np.ndarray) -> bool:
        return any(
            unlike_the_rest(np.isin(places, chosen), ids, {"value": judged}, {}, len(self.figures))
            for places, ids, judged, _ in self.columns
        )

    @cached_property
    def truths(self) -> list[float]:
        return [float(labels.mean()) for *_, labels in self.columns]

    @cached_property
    def by_question(self) -> list[list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in self.rows:
            found.setdefault(row.id, []).append(row)
        return list(found.values())

    def redrawn(self, seed: int) -> "Run":
        """Other questions like these, since an interval is about all such questions."""
        count = len(self.by_question)
        drawn = enumerate(np.random.default_rng([seed, 1]).integers(count, size=count))
        rows = [row._replace(id=str(n)) for n, k in drawn for row in self.by_question[k]]
        return Run(rows, self.scale)

    def with_equal_models(self, seed: int) -> "Run":
        """The models' names are dealt out anew on each question."""
        rng, rows = np.random.default_rng([seed, 2]), []
        for own in self.by_question:
            names = dict(zip(self.models, rng.permutation(self.models).tolist(), strict=True))
            for row in own:
                models = tuple(names[model] for model in row.models)
                if models != tuple(sorted(models)):
                    row = row._replace(judged=1 - row.judged, label=1 - row.label)
                rows.append(row._replace(models=tuple(sorted(models))))
        return Run(rows, self.scale)

    @cached_property
    def all_tied(self) -> list[Compared]:
        tied = (self.case(row, 0.5) for row in self.rows)
        return [Compared(next(outcomes_of(case)), (case,), (), ()) for case in tied]

    def told_apart(self, chosen: np.ndarray) -> int:
        """The pairs of models on which `agree` would catch a judge that ties them all."""
        cases = list(self.all_tied)
        for n in chosen:
            label = float(self.rows[n].label)
            cases[n] = replace(cases[n], votes=(1 - label if self.is_pairs else label,))
        *_, verdict = standings.findings("judge", cases)
        found = re.search(r"does not survive: judge reverses or ties (\d+)", str(verdict))
        return int(found[1]) if found else 0


def saving(run: Run, trials: int) -> Iterator[str]:
    sizes = [run.size(each) for each in (15, 27, 40)]
    errors, widths = np.zeros((2, 2, trials, len(sizes)))
    for seed in range(trials):
        for way, order in enumerate((run.at_random(seed), run.by_label(seed))):
            for column, size in enumerate(sizes):
                found = list(zip(run.corrected(order[:size]), run.truths, strict=True))
                at = way, seed, column
                errors[at] = fmean((x.value - t) ** 2 for x, t in found if x.value is not None)
                widths[at] = fmean(x.high - x.low for x, _ in found if x.low is not None)

    def saved(seeds: np.ndarray) -> float:
        """The squared error of n random labels among N cases goes as 1/n - 1/N."""
        before, after = errors[:, seeds].mean(axis=1)
        return float(np.mean((1 - after / before) * (1 - np.array(sizes) / len(run.rows))))

    noise = np.std(
        [saved(x) for x in np.random.default_rng(0).integers(trials, size=(200, trials))]
    )
    before, after = widths.mean(axis=1)
    yield f"{saved(np.arange(trials)):+.0%} ± {196 * noise:.0f}"
    yield f"{np.mean(1 - (after / before) ** 2):+.0%}"


def coverage(whole: Run, trials: int) -> Iterator[str]:
    """The sizes are labels for each model. Some end in the middle of a question."""
    sizes = [whole.size(each) for each in (8.6, 13.4, 27, 50, 150)]
    sizes = [size for size in sizes if size < len(whole.rows)]
    held: dict[tuple[int, int], list[bool]] = {}
    refused = []
    for seed in range(trials):
        run = whole.redrawn(seed)
        orders = run.at_random(seed), run.by_label(seed), run.by_another_judge(seed)
        for way, order in enumerate(orders):
            for size in sizes:
                found = zip(run.corrected(order[:size]), whole.truths, strict=True)
                hits = (x.low <= truth <= x.high for x, truth in found if x.low is not None)
                held.setdefault((way, size), []).extend(hits)
        refused.append(run.is_refused(orders[1][: sizes[seed % len(sizes)]]))
    for way in range(len(orders)):
        yield " ".join(f"{100 * fmean(held[way, size]):.1f}" for size in sizes)
    yield f"{fmean(refused):.1%}"


def ranking(run: Run, trials: int) -> Iterator[str]:
    sizes, pairs = (50, 100, 200), len(run.models) * (len(run.models) - 1) / 2
    sizes = tuple(size for size in sizes if size < len(run.rows))
    found, false = np.zeros((2, 2, len(sizes)))
    for seed in range(trials):
        for total, one in ((found, run), (false, run.with_equal_models(seed))):
            for way, order in enumerate((one.at_random(seed), one.by_label(seed))):
                counts = np.array([one.told_apart(order[:size]) for size in sizes])
                total[way] += counts / pairs if one is run else counts > 0
    for shares in (*found, *false):
        yield " ".join(f"{100 * share / trials:.1f}" for share in shares)


TABLES = {
    "saving": (saving, 2000, "Saved, by error | Saved, by width"),
    "coverage": (coverage, 1000, "Random cases | label | By another judge | Refused"),
    "ranking": (ranking, 500, "Pairs found: random | label | False alarms: random | label"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=TABLES)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    measure, trials, columns = TABLES[args.what]
    print(f"| Set | Cases | Models | {columns} |")
    for name, (rows, scale) in (SETS | ONLY_LABELS if measure is ranking else SETS).items():
        if args.only in name:
            run = Run(list(rows()), scale)
            if measure is not ranking or len(run.figures) > 1:
                cells = name, len(run.rows), len(run.figures), *measure(run, args.trials or trials)
                print(f"| {' | '.join(map(str, cells))} |", flush=True)

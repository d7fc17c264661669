"""The recommendation that `agree` ends with, for judges that were given the same cases."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from judgebench.analysis import judge_choice
from judgebench.analysis.judge_marks import marks_of
from judgebench.errors import counted, listed
from judgebench.records.costs import billed_calls, cost_by_judge
from judgebench.records.results import Candidate, Recommendation, Summary, models_in
from judgebench.scoring.completeness import is_too_many
from judgebench.scoring.deciding import objection
from judgebench.scoring.judged_task import JudgedTask
from judgebench.terminal import dollars


def add_recommendation(
    summary: Summary, rivals: Mapping[str, JudgedTask], margin: float, max_failures: float
) -> None:
    """`rivals` are by the names to call them."""
    tasks = list(rivals.values())
    marks = marks_of([task.judgments for task in tasks], [bool(task.facts) for task in tasks])
    if marks is None:
        text = f"No judge is recommended: {listed(rivals)} share no kind of verdict to compare."
        summary.conclusions.append({"task": tasks[-1].name, "text": text})
        return
    objections = []
    for judge, task in enumerate(tasks):
        lacking, asked = marks.lacking(judge), int(marks.is_asked[judge].sum())
        gaps = f"it has no verdict on {lacking:,} of the {asked:,} labelled cases or criteria."
        has_gaps = not task.facts and is_too_many(lacking, asked, max_failures)
        objections.append(objection([task], max_failures) or (gaps if has_gaps else None))
    costs = {name: _cost_of_1000(task) for name, task in rivals.items()}
    found = judge_choice.candidates(marks, costs, objections, margin)
    choice = judge_choice.recommended(found)
    stand_in = None if choice else judge_choice.meanwhile(found)
    open_ones = [x for x in found if x["verdict"] == "undecided" and _may_be_cheaper(x, choice)]
    nearest = next((one for one in open_ones if one["more_labels"]), None)
    metric = "agreement" if marks.scores is None else "spearman"
    size = f"{margin:g} point{'s' * (margin != 1)}"
    within = f"within {size if marks.scores is None else f'{margin / 100:g} in Spearman'}"
    files = [name for name, task in rivals.items() if not task.facts]
    sentences = [
        _answer(found, choice, within),
        *_doubts(found, choice, open_ones, nearest, margin),
        *([f"Meanwhile, use {stand_in['judge']}."] if stand_in else []),
        *_unknown_costs(found, files),
    ]
    recommendation: Recommendation = {
        "tasks": list(dict.fromkeys(task.name for task in tasks)),
        "judge": choice["judge"] if choice else None,
        "meanwhile": stand_in["judge"] if stand_in else None,
        "more_labels": nearest["more_labels"] if nearest else None,
        "metric": metric,
        "margin": margin,
        "candidates": found,
        "text": " ".join(sentences),
    }
    summary.recommendations.append(recommendation)
    summary.conclusions.append({"task": tasks[-1].name, "text": recommendation["text"]})


def _cost_of_1000(task: JudgedTask) -> float | None:
    """A jury or a cascade costs what all its judges do."""
    if not task.facts:
        return None
    costs = list(cost_by_judge(task.judgments).values())
    total = _cost_by_usage(task) if None in costs else sum(filter(None, costs))
    cases = sum(judgment.status != "missing" for judgment in task.judgments)
    is_known = total is not None and any(judgment.ok for judgment in task.judgments)
    return round(1000 * (total or 0) / cases, 9) if is_known else None


def _cost_by_usage(task: JudgedTask) -> float | None:
    """Earlier releases stored only the run's cost. It is the task's if the run did nothing else."""
    saved, provenance = task.source.saved, task.source.provenance
    if not saved or models_in(provenance) or provenance.get("batch"):
        return None
    parts = [saved.usage.get(name) for name in ("cost_usd", "cached_cost_usd")]
    calls = sum(1 for _ in billed_calls(task.judgments))
    is_all = calls == saved.counts["calls"] + saved.counts["cached"]
    return sum(filter(None, parts)) if is_all and None not in parts else None


def _may_be_cheaper(one: Candidate, choice: Candidate | None) -> bool:
    own, theirs = one["cost_per_1000_usd"], choice and choice["cost_per_1000_usd"]
    return theirs is None or (own or 0) < theirs


def _answer(found: Sequence[Candidate], choice: Candidate | None, within: str) -> str:
    if choice is None:
        if any(one["beats_constant"] for one in found):
            return f"No judge is shown to be good enough, that is, {within} of the best."
        return "No judge is shown to beat chance or a constant answer."
    cost = choice["cost_per_1000_usd"]
    good = [one for one in found if one["verdict"] == "good enough"]
    is_cheapest = not any(_may_be_cheaper(one, choice) for one in good[1:])
    which = "only judge that is " if not good[1:] else "cheapest judge that is "
    price = "" if cost is None else f", at {dollars(cost)} for 1,000 cases"
    claim = f"{f'the {which}' * is_cheapest}shown to be {within} of the best"
    return f"Use {choice['judge']}{price}: it is {claim}."


def _doubts(
    found: Sequence[Candidate],
    choice: Candidate | None,
    open_ones: Sequence[Candidate],
    nearest: Candidate | None,
    margin: float,
) -> Iterator[str]:
    for one in found:
        is_within = one["behind_at_most"] is not None and one["behind_at_most"] < margin
        if one["objection"]:
            yield f"{one['judge']} cannot be recommended: {one['objection'].rstrip('.')}."
        elif one["no_verdict"] and one["verdict"] != "good enough":
            cases = counted(one["no_verdict"], "missing verdict")
            yield f"{one['judge']} is counted as wrong for {cases}."
        elif is_within and one["beats_constant"] and not one["keeps_half"]:
            yield (
                f"{one['judge']} is within the margin, but is not shown to be nearer to the best "
                "judge than to a constant answer."
            )
    hopeless = list(takewhile(lambda one: one is not nearest, open_ones))
    if any(one["behind_at_most"] is None for one in hopeless):
        yield "Too few labelled questions have a verdict from every judge."
    elif hopeless:
        yield (
            f"No realistic number of labels (up to {judge_choice.MOST_LABELS:,} more) is likely "
            f"to decide on {listed(one['judge'] for one in hopeless)}."
        )
    if nearest and (unseen := max(one["labels"] for one in found) - nearest["labels"]):
        yield (
            f"First run {nearest['judge']} on all the labelled cases: {counted(unseen, 'label')} "
            "could not be used for it."
        )
    elif nearest:
        also = " too" if choice else ""
        yield (
            f"About {nearest['more_labels']:,} more labels, on new questions, should show whether "
            f"{nearest['judge']} is good enough{also}, if its gap stays as it is."
        )


def _unknown_costs(found: Sequence[Candidate], files: Sequence[str]) -> Iterator[str]:
    """Only of the judges that could still be chosen."""
    left = [one for one in found if one["verdict"] in ("good enough", "undecided")]
    unknown = [one["judge"] for one in left if one["cost_per_1000_usd"] is None]
    if runs := [name for name in unknown if name not in files]:
        yield (
            f"The cost of {listed(runs)} is unknown. To count it, run again with --judge-args "
            "input_price=…,output_price=… in $ per million tokens; cached replies cost nothing."
        )
    if others := [name for name in unknown if name in files]:
        yield f"The cost of {listed(others)} is unknown, since only a run folder holds costs."

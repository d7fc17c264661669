"""One card for each judge, over all the tests of a judge in a run."""

from collections.abc import Sequence
from dataclasses import replace

from judgebench.records.costs import billed_calls, cost_by_judge
from judgebench.records.figures import Figure
from judgebench.records.results import Summary
from judgebench.scoring.figures import Analysis, add_figures, metric_row
from judgebench.scoring.judged_task import JudgedTask
from judgebench.stats import Estimate

CARD = "card"


def add_cards(summary: Summary, tasks: Sequence[JudgedTask]) -> None:
    cards = summary.provenance["card"] = tasks[0].source.provenance.get("card")
    if not cards:
        return
    for judge, facts in cards["judges"].items():
        tests = (task for task in tasks if task.name in facts["tasks"])
        # Two tasks may use one id for different questions.
        judgments = [
            replace(j, id=f"{j.task} {j.id}", same_as=f"{j.task} {j.question_id}")
            for task in tests
            for j in task.judgments
        ]
        card = tasks[0].aggregator(CARD, judge=judge)
        add_figures(summary, Analysis(CARD, judgments, [card], by_group=False))
        # Earlier releases kept the cost with the card, and not with each call.
        dollars = facts.get("cost_usd", cost_by_judge(judgments).get(judge))
        cost = Figure(judge, "cost_usd", Estimate(dollars), sum(1 for _ in billed_calls(judgments)))
        summary.metrics.append(metric_row(CARD, "all", cost))

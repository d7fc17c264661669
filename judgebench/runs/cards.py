"""One card for each judge, over all the tests of a judge in a run."""

from collections.abc import Sequence
from dataclasses import replace

from judgebench.cases import Judgment
from judgebench.contracts import Figure
from judgebench.engine.tally import Tally
from judgebench.runs import figures
from judgebench.runs.planning import Plan
from judgebench.runs.prepared import PreparedTask
from judgebench.runs.results import Results
from judgebench.stats import Estimate

CARD = "card"


def tests_of_judges(plan: Plan) -> list[PreparedTask]:
    """The tasks that each judge runs alone, if there are enough of them to sum up."""
    tests = [task for task in plan.tasks if not task.spec.panel and task.seats[0].protocol.asks]
    return tests if len(tests) > 1 else []


def add_cards(results: Results, plan: Plan, judgments: Sequence[Judgment], tally: Tally) -> None:
    tests = tests_of_judges(plan)
    for judge in plan.judges if tests else ():
        names = {task.name for task in tests if task.seats[0].name == judge.name}
        # Two tasks may use one id for different questions.
        its = [replace(j, id=f"{j.task} {j.id}", groups={}) for j in judgments if j.task in names]
        card = plan.registry.build(
            "aggregator", CARD, {"judge": judge.name, "seed": plan.options.seed}
        )
        figures.add_figures(results, CARD, its, [card])
        costs = list(tally.seen[judge.address].costs.values())
        cost = None if None in costs else sum(filter(None, costs), 0.0)
        figure = Figure(judge.name, "cost_usd", Estimate(cost), len(costs))
        results.metrics.append(figures.metric_row(CARD, "all", figure))
    if tests:
        is_sample = any(task.is_sample for task in tests)
        results.provenance["card"] = {"tasks": [task.name for task in tests], "sample": is_sample}

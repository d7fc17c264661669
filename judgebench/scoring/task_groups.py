"""The average of a group of tasks. It is made of their figures, and shares their doubts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, cast

from judgebench.errors import listed
from judgebench.records.results import GroupFacts, MetricRow, Summary, is_row_of
from judgebench.scoring import cascades, deciding
from judgebench.scoring.constant_answers import constant_answers
from judgebench.scoring.fingerprint import Fingerprint
from judgebench.scoring.gates import Gate
from judgebench.scoring.judged_task import JudgedTask
from judgebench.stats import Estimate
from judgebench.stats.averages import average

Groups = Mapping[str, GroupFacts]
"""By name. A group comes after the groups in it."""

_OF_A_CASCADE = "A cascade judged some of its tasks, so this average passes no gate."


def add_averages(summary: Summary, tasks: Sequence[JudgedTask]) -> None:
    """For the groups of each source."""
    for source in {id(task.source): task.source for task in tasks}.values():
        own, run = [task for task in tasks if task.source is source], str(source.path)
        groups = source.provenance.get("groups", {})
        for name, group in groups.items():
            rows = {
                member: [row for row in summary.rows(member) if row.get("run", run) == run]
                for member in group["members"]
            }
            made = averages(name, groups, rows, own, lambda r: r.get("name_in_run", r["model"]))
            summary.metrics += [row for row in made if row not in summary.metrics]
            doubts = (row["objection"] for row in made if "objection" in row)
            parts = [task for task in own if task.name in dict(_tasks_in(name, groups))]
            unfit = [f"This decides nothing: {x}" for x in map(deciding.unfitness, parts) if x]
            for text in (*unfit[:1], what_it_is(group), *doubts):
                if {"task": name, "text": text} not in summary.conclusions:
                    summary.conclusions.append({"task": name, "text": text})


def averages(
    name: str,
    groups: Groups,
    rows: Mapping[str, Sequence[MetricRow]],
    tasks: Sequence[JudgedTask],
    model_of: Callable[[MetricRow], str],
) -> list[MetricRow]:
    """One for each model that has a row in every member. `rows` are by member."""
    group, metrics = groups[name], dict(_tasks_in(name, groups))
    tasks = [task for task in tasks if task.name in metrics]
    by_member = [
        {model_of(row): row for row in rows.get(member, ()) if is_row_of(row, metric)}
        for member, metric in group["members"].items()
    ]
    constants = constant_answers(tasks)
    is_independent = len(tasks) == len({task.name for task in tasks}) and _ask_apart(tasks)
    made = []
    for model in (model for model in by_member[0] if all(model in own for own in by_member)):
        parts = [own[model] for own in by_member]
        row = _average_of(parts, group["weight_by_size"], is_independent, tasks)
        row["task"], row["metric"], row["averages"] = name, group["name"], metrics
        for constant in constants:
            constant.mark([row])
        if any(map(cascades.is_used_in, tasks)):
            row.setdefault("objection", _OF_A_CASCADE)
        made.append(row)
    return made


def what_it_is(group: GroupFacts) -> str:
    members = group["members"]
    figures = (
        name if name == metric else f"{metric} on {name}" for name, metric in members.items()
    )
    weights = "by their numbers of scored cases" if group["weight_by_size"] else "equally"
    return f"{group['name']} is the mean of {listed(figures, 12)}, weighted {weights}."


def gates_on_parts(gates: Iterable[Gate], groups: Groups) -> Iterator[Gate]:
    """To check its threshold: a gate on an average, as if it were on each of the figures in it."""
    for gate in gates:
        names = [name for name, group in groups.items() if group["name"] == gate.metric]
        metrics = [metric for name in names for _, metric in _tasks_in(name, groups)]
        yield from (replace(gate, metric=metric) for metric in metrics or [gate.metric])


def _tasks_in(name: str, groups: Groups) -> Iterator[tuple[str, str]]:
    for member, metric in groups[name]["members"].items():
        yield from _tasks_in(member, groups) if member in groups else [(member, metric)]


def _ask_apart(tasks: Sequence[JudgedTask]) -> bool:
    """Whether no two have a question in common."""
    openings = [set(Fingerprint(task).openings.tolist()) for task in tasks]
    return len(set().union(*openings)) == sum(map(len, openings))


def _average_of(
    parts: Sequence[MetricRow], by_size: bool, is_independent: bool, tasks: Sequence[JudgedTask]
) -> MetricRow:
    def mean(figures: Iterable[Mapping[str, Any]], weights: Sequence[int]) -> dict[str, Any]:
        estimates = [Estimate(one["value"], one["low"], one["high"]) for one in figures]
        weights = weights if by_size else [1] * len(parts)
        return asdict(average(estimates, weights, independent=is_independent))

    named = max(parts, key=lambda part: len(part["model"]))  # it may name its run in only one task
    row: dict[str, Any] = {
        key: value for key, value in named.items() if key in ("model", "run", "name_in_run")
    }
    row |= {"group": "all", "headline": True, **mean(parts, [part["n"] for part in parts])}
    row |= {count: sum(part[count] for part in parts) for count in ("n", "failed", "missing")}
    if all(part.get("is_share") for part in parts):
        row["is_share"] = True
    if any(task.unscored for task in tasks):
        known = ("extremes" in part or not deciding.unscored_cases(part, tasks) for part in parts)
        pairs = (part.get("extremes") or [dict(part)] * 2 for part in parts)
        ends = [sorted(pair, key=lambda end: end["value"] or 0) for pair in pairs]
        sizes = [part["n"] + part["failed"] + part["missing"] for part in parts]
        if all(known):
            has_gaps = any(part.get("extremes") for part in parts)
            row["extremes"] = [mean(side, sizes) for side in zip(*ends, strict=True)] * has_gaps
    return cast(MetricRow, row)

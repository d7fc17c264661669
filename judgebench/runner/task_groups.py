"""Choose the figures that each group of tasks averages, and refuse those that cannot be."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.aggregator import Measure
from judgebench.records.results import GroupFacts
from judgebench.runner.rehearsal import Rehearsed
from judgebench.scoring.gates import is_percentage
from judgebench.task.catalog import Group


class _Part(NamedTuple):
    """One figure of an average."""

    name: str
    metric: str
    scale: str
    """In words. Figures can be averaged if these are equal."""
    lower_is_better: bool
    subjects: set[str]


def planned(groups: Sequence[Group], rehearsed: Sequence[Rehearsed]) -> dict[str, GroupFacts]:
    """Where several judges each take the tasks alone, each judge has its own average."""
    tasks = {one.task.name: one for one in rehearsed}
    taken = {name for one in rehearsed for name in (*one.metrics, one.task.spec.name)}
    endings = dict.fromkeys(name.removeprefix(one.task.spec.name) for name, one in tasks.items())
    facts: dict[str, GroupFacts] = {}
    made: dict[str, _Part] = {}
    for group in groups:
        name, named = group.spec.group, group.spec.metric
        if name in taken:
            raise InputError(
                f"{group.where}: a task or a figure is named {name}. Rename the group."
            )
        if isinstance(named, dict) and (member := min(named.keys() - group.members, default="")):
            hint = suggest(member, group.members)
            raise InputError(
                f"{group.where}: `metric` names {member!r}, which is not in it. {hint}"
            )
        whole = [e for e in endings if all(m + e in {*tasks, *made} for m in group.members)]
        if not whole:
            raise InputError(
                f"{group.where}: these judges cannot take all its tasks in the same way, so it has "
                "no average. Name one judge that can."
            )
        for ending in whole:
            parts = [made.get(m + ending) or _part(group, tasks[m + ending]) for m in group.members]
            made[name + ending] = _average(group, name + ending, parts)
            facts[name + ending] = {
                "name": name,
                "members": {part.name: part.metric for part in parts},
                "weight_by_size": group.spec.weight_by_size,
                "lower_is_better": parts[0].lower_is_better,
            }
    return facts


def _part(group: Group, task: Rehearsed) -> _Part:
    name, named = task.task.spec.name, group.spec.metric
    metric = named.get(name) if isinstance(named, Mapping) else named
    if not metric:
        headlines = dict.fromkeys(one.metric for one in task.figures if one.headline)
        if len(headlines) != 1:
            choices = listed(headlines or sorted(task.metrics))
            raise InputError(
                f"{group.where}: {name} does not have just one figure to report. Choose among "
                f"{choices} with `metric: {{{name}: METRIC}}`."
            )
        [metric] = headlines
    if metric not in task.metrics:
        hint = suggest(metric, task.metrics)
        raise InputError(f"{group.where}: {name} has no metric {metric!r}. {hint}")
    subjects = {one.model for one in task.figures if one.metric == metric} or task.subjects
    measure = next((one for one in task.measures() if one.metric == metric), None)
    is_lower = bool(measure and measure.lower_is_better)
    scale = _scale(task, metric, measure) + " and is better when lower" * is_lower
    return _Part(task.task.name, metric, scale, is_lower, subjects)


def _scale(task: Rehearsed, metric: str, measure: Measure | None) -> str:
    """Only the top counts, since a percentage can go below zero where answers lose points."""
    if any(one.name == metric and one.is_share for one in task.task.setup.compiled.criteria):
        return "is a pass rate from 0 to 1"
    if measure and measure.scale and not measure.per:
        scale = f"goes up to {measure.scale[1]:g}"
    elif (measure and measure.per) or is_percentage(metric):
        scale = "goes up to 100"
    else:
        scale = f"has the scale of {metric}"
    if measure and measure.lower_is_better is None:
        return f"{scale} and is better in whichever direction {metric} is"
    return scale


def _average(group: Group, name: str, parts: Sequence[_Part]) -> _Part:
    first, subjects = parts[0], parts[0].subjects
    for part in parts[1:]:
        if part.scale != first.scale:
            raise InputError(
                f"{group.where}: {first.metric} on {first.name} {first.scale}, but {part.metric} "
                f"on {part.name} {part.scale}, so their mean would say nothing. Choose figures "
                "on one scale with `metric`, or run the tasks without the group."
            )
        if not (subjects := subjects & part.subjects):
            raise InputError(
                f"{group.where}: no model is in both {first.name} and {part.name}, so there is "
                "nothing to average. Give the tasks the same models, with --model or --answers."
            )
    return first._replace(name=name, metric=group.spec.group, subjects=subjects)

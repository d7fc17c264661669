"""A run keeps its checks as one more task, which reads the same data as the others."""

from collections.abc import Mapping, Sequence
from typing import Any

from judgebench.errors import InputError
from judgebench.options import RunOptions
from judgebench.records.cases import CHECKS
from judgebench.records.rows import NAMES
from judgebench.records.transcripts import MEASURES
from judgebench.runner.app import App
from judgebench.runner.check import Check
from judgebench.task.spec import TaskSpec
from judgebench.task.usage import Usage
from judgebench.task.yaml_file import Document

BUILT_IN = (
    *("question", "answer", "reference", "id", "contexts", "messages", "fields"),
    *("tool_calls", "tool_names", *MEASURES),
)
"""What a check can take, beside the columns and the tasks' scores."""


def document_of(
    checks: Sequence[Check], tasks: Sequence[TaskSpec], options: RunOptions
) -> Document:
    """Each check is a criterion. No protocol is played: `checking.py` gives the judgments."""
    data = _shared_data(tasks)
    if options.data:  # a task may take only some of the user's questions, but the checks take all
        data["questions"].pop("only", None)
    if options.models:  # each turn is then an answer of its own
        data.get("answers", {}).pop("whole_conversation", None)
    levels = {0: "It fails", 100: "It passes"}
    criteria = {one.name: {"description": one.description, "levels": levels} for one in checks}
    data |= {"name": CHECKS, "protocol": "read_answer", "scale": [0, 100], "criteria": criteria}
    return Document(data, {(): "the checks"})


def usage_of_code(checks: Sequence[Check], apps: Sequence[App]) -> Usage:
    """What the checks and the functions read, so that every task keeps it."""
    if not (checks or apps):
        return Usage()
    names = {*(n for check in checks for n in check.names), *(n for app in apps for n in app.names)}
    columns = {name for check in checks for name in (*check.names, *check.usage.columns)}
    columns -= {*BUILT_IN, *NAMES["context"]}
    columns.update(*(app.columns for app in apps), *MEASURES.values())
    columns.update(
        (*NAMES["tool_calls"], "tool_names") if any(c.uses_tools for c in checks) else ()
    )
    return Usage(
        variables=frozenset(names & {"reference"}),
        parts=frozenset(["passages"] * (not names.isdisjoint(NAMES["context"]))),
        shows_all=any(check.usage.shows_all for check in checks),
        columns=frozenset(columns),
        per_answer=frozenset(columns),
    )


def _shared_data(tasks: Sequence[TaskSpec]) -> dict[str, Any]:
    for task in tasks:
        if task.name == CHECKS:
            raise InputError(f"a task cannot be named {CHECKS} in a run with checks. Rename it.")
        if task.cases:
            raise InputError(f"{task.name} judges the answers in its own rows. Drop the checks.")
    parts = ("assets", "questions", "references", "turns", "answers", "generation")
    dumps = [task.model_dump(include=set(parts), exclude_defaults=True) for task in tasks]
    data: dict[str, Any] = {}
    for dump in reversed(dumps):
        data = _merged(data, dump)
    # A task may leave out some questions or turns. The checks take all that any task takes.
    for *path, name in (("questions", "only"), ("answers", "whole_conversation"), ("turns",)):
        holders = [one.get(path[0], {}) if path else one for one in (data, *dumps)]
        if len({holder.get(name) for holder in holders}) > 1:
            del holders[0][name]
    data["generation"] = dumps[0].get("generation", {})
    data["group_by"] = list(dict.fromkeys(name for task in tasks for name in task.group_by))
    if (baseline := tasks[0].baseline) and not baseline.source:
        data["baseline"] = {"name": baseline.name}
    return data


def _merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    inner = {k: _merged(below.get(k, {}), v) for k, v in above.items() if isinstance(v, dict)}
    return {**below, **above, **inner}

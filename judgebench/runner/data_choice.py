"""Which data a task runs on: the user's, its sample, or the published rows that it brings."""

from typing import Any

from judgebench.errors import InputError
from judgebench.options import RunOptions
from judgebench.task.spec import TaskSpec
from judgebench.task.yaml_file import Document


def overrides(options: RunOptions, document: Document) -> dict[str, Any]:
    """`--set`, with `--data` and `--baseline` as the fields that they stand for."""
    changes, data = dict(options.settings), document.data
    if options.data:
        full = data["full"] if isinstance(data.get("full"), dict) else {}
        as_cases = data.get("cases") or (full.get("cases") and not _brings_answers(options))
        changes["cases.source" if as_cases else "questions.source"] = str(options.data)
    own = data.get("baseline")
    if options.baseline and not (isinstance(own, dict) and own.get("name") == options.baseline):
        changes["baseline"] = options.baseline
    return changes


def variant(spec: TaskSpec, options: RunOptions) -> list[str]:
    """`["sample"]` or `["full"]` if that variant of the task has the data to run on."""
    if options.with_published and spec.published:
        changed = {key.partition(".")[0] for key in options.settings}
        if options.data or options.baseline or changed & {"questions", "baseline", "turns"}:
            raise InputError(
                f"the published figures of {spec.name} are for its own questions and baseline. "
                "Drop --with-published, or keep those as they are."
            )
        return []
    if _brings_answers(options):
        if spec.cases:
            raise InputError(
                f"{spec.name} judges the answers in its own rows. Name other rows with --data."
            )
        return []
    names_rows = options.data or options.settings.keys() & {"cases", "cases.source"}
    if (options.full or names_rows) and (spec.full or spec.cases):
        return ["full"]
    if spec.answers.files or (spec.cases and not spec.sample):
        return []
    if spec.sample and not (options.data or options.full):
        return ["sample"]
    raise InputError(
        f"{spec.name} has no answers to grade. Name them with --answers FILE, "
        "or have them written with --model BACKEND/NAME."
    )


def _brings_answers(options: RunOptions) -> bool:
    return bool(options.answers or options.model)

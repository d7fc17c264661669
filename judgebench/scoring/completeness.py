"""The one rule for when a task's judgments are complete, and what to say of their gaps."""

from collections import Counter
from collections.abc import Iterator, Sequence

from judgebench.errors import counted, listed
from judgebench.records.cases import NOT_REACHED, Judgment
from judgebench.records.results import MetricRow
from judgebench.scoring.judged_task import JudgedTask


def counts_of(tasks: Sequence[JudgedTask]) -> dict[str, int]:
    statuses = Counter(missing=sum(task.absent for task in tasks))
    for task in tasks:
        for judgment in task.judgments:
            statuses[judgment.status] += judgment.weight
    return {"judged": statuses["ok"], "failed": statuses["failed"], "missing": statuses["missing"]}


def shortfall(task: JudgedTask, max_failures: float) -> str | None:
    """Why the task is incomplete: cases were never tried, or one model lacks too many."""
    judgments, total = task.judgments, len(task.judgments) + task.absent
    if unreached := task.absent + sum(judgment.error == NOT_REACHED for judgment in judgments):
        return (
            f"{unreached:,} of the {total:,} cases of {task.name} have no judgment: the run was "
            "stopped, or its files have lost lines."
        )
    # An app's own failure is a result, which `pass_rate` counts. No rerun should fill it in.
    lacking = [judgment for judgment in judgments if not (judgment.ok or judgment.fails_answer)]
    shares = [(task.name, len(lacking), total)]
    if not task.compiled.spec.cases:  # with its own cases, a task tests the judge
        totals = _by_model(judgments)
        shares += [
            (f"{m} in {task.name}", n, totals[m]) for m, n in _by_model(lacking).most_common()
        ]
    for whose, number, of in shares:
        if is_too_many(number, of, max_failures):
            return _too_many(whose, number, of, max_failures)
    if judgments and all(map(_has_stand_in, judgments)):
        return "no reply could be read."
    return None


def group_shortfall(gated: Sequence[MetricRow], max_failures: float) -> str | None:
    """Apply `max_failures` to each gated group too, however small it is."""
    for row in gated:
        lacking = row["failed"] + row["missing"]
        if row["group"] != "all" and is_too_many(lacking, row["n"] + lacking, max_failures):
            whose = f"{row['model']} in {row['group']}"
            return _too_many(whose, lacking, row["n"] + lacking, max_failures)
    return None


def is_too_many(lacking: int, of: int, max_failures: float) -> bool:
    return lacking > max_failures * of + 1e-9


def _too_many(whose: str, number: int, of: int, max_failures: float) -> str:
    return (
        f"{number:,} of the {of:,} cases of {whose} failed or are missing, "
        f"more than --max-failures {100 * max_failures:g}% allows."
    )


def gap_warnings(task: JudgedTask) -> Iterator[str]:
    judgments, total = task.judgments, counted(len(task.judgments) + task.absent, "case")
    if failed := [j for j in judgments if j.status == "failed" and not j.fails_answer]:
        heading = f"{task.name}: {len(failed):,} of {total} failed and are left out"
        yield _with_reasons(heading + _whose(failed, judgments), failed)
    if failed := [judgment for judgment in judgments if judgment.fails_answer]:
        # It names no task, so that a failure which all tasks share is told once.
        heading = f"{len(failed):,} of {counted(len(judgments), 'answer')} could not be graded"
        effect = ". They fail in pass_rate, and the other figures leave them out"
        yield _with_reasons(heading + _whose(failed, judgments) + effect, failed)
    missing = [judgment for judgment in judgments if judgment.status == "missing"]
    scored = [judgment for judgment in judgments if judgment.ok]
    if (missing or task.absent) and scored:
        lost, kept = ({g for j in some for g in j.groups.items()} for some in (missing, scored))
        groups = listed(f"{name}={value}" for name, value in sorted(lost - kept))
        yield (
            f"{task.name}: {len(missing) + task.absent:,} of {total} were never judged, and the "
            f"figures cover only the rest.{f' Nothing is scored in {groups}.' if groups else ''}"
        )
    if stand_ins := sum(map(_has_stand_in, judgments)):
        yield (
            f"{task.name}: {stand_ins:,} of {len(judgments):,} cases were unreadable, and the "
            "parser's stand-in scores are averaged in."
        )


def _with_reasons(heading: str, failed: Sequence[Judgment]) -> str:
    examples = {judgment.error: judgment.id for judgment in reversed(failed)}
    reasons = Counter(judgment.error for judgment in failed).most_common(3)
    lines = [f"{times:,} x {error} (such as id {examples[error]})" for error, times in reasons]
    if rest := len(failed) - sum(times for _, times in reasons):
        lines.append(f"{rest:,} x other reasons")
    return listed([f"{heading}:", *lines], separator="\n")


def _whose(failed: Sequence[Judgment], judgments: Sequence[Judgment]) -> str:
    if len({judgment.models for judgment in judgments}) < 2:
        return ""
    totals, failures = _by_model(judgments), _by_model(failed)
    worst = sorted(failures, key=lambda model: -failures[model] / totals[model])
    return f" ({listed((f'{m}: {failures[m]:,} of {totals[m]:,}' for m in worst), 4, '; ')})"


def _by_model(judgments: Sequence[Judgment]) -> Counter[str]:
    return Counter(model for judgment in judgments for model in judgment.models)


def _has_stand_in(judgment: Judgment) -> bool:
    return judgment.call_facts.has_stand_in

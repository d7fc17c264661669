"""The outcome of a run or an analysis, as results.json holds it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from judgebench.errors import InputError

FORMAT = 1
"""Of run folders and label files."""
OVERALL = "all tasks"
"""What `pass_rate` and `all_pass_rate` have as their task."""
FUNCTION = "python/"
"""Starts the name of a model or a check that is a Python function."""


def refuse_if_newer(record: Mapping[str, Any], where: object) -> None:
    if isinstance(version := record.get("format"), int) and version > FORMAT:
        raise InputError(f"{where} is of format {version}, from a newer judgebench. Upgrade.")


class MetricRow(TypedDict):
    """One figure. Its aggregator may add fields of its own."""

    task: str
    model: str
    metric: str
    group: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    failed: int
    missing: int
    headline: bool
    of: NotRequired[str]
    """For a difference, the metric that it is a difference in."""
    p: NotRequired[float]
    published: NotRequired[float]
    run: NotRequired[str]
    """With several sources, the one that the figure comes from."""
    name_in_run: NotRequired[str]
    """The model's name there. `model` also names the run if another has that model too."""
    extremes: NotRequired[list[dict[str, Any]]]
    """Its `value`, `low` and `high` with the unscored cases at each end of the scale.

    Empty if none of those cases bears on it. Absent if there are none, or their effect is unknown.
    """
    is_share: NotRequired[bool]
    """It is a pass rate from 0 to 1, and is shown as a percentage."""
    implied: NotRequired[bool]
    """It is of the overall task, in a run whose tasks' own figures come first."""
    last_judge: NotRequired[list[float]]
    """In a cascade with a pilot, the range in which the last judge's own figure is likely."""
    averages: NotRequired[dict[str, str]]
    """For a group of tasks: by task, the metric that is in this average."""
    note: NotRequired[str]
    """What must be said wherever the figure is quoted."""
    objection: NotRequired[str]
    """Why no gate may pass on this figure. Its `note` says so too."""


class Conclusion(TypedDict):
    task: str
    text: str
    leads: NotRequired[bool]
    """Whether it is the first thing to say about its task."""
    restates: NotRequired[bool]
    """Whether it only puts figures into words."""


class Candidate(TypedDict):
    """One judge, set against the others. Gaps are in points of agreement, or Spearman x 100."""

    judge: str
    verdict: Literal["good enough", "worse", "undecided", "unfit"]
    cost_per_1000_usd: float | None
    behind: float
    """The greatest lead that another judge has. It is negative for the best."""
    behind_at_most: float | None
    beats_constant: bool
    keeps_half: bool
    """Whether it is shown to have half of the leading rival's lead over a constant answer."""
    labels: int
    no_verdict: int
    """How many labelled cases, criteria or battles it is counted wrong on, for lack of one."""
    more_labels: int | None
    """About how many would decide an undecided judge. None if no realistic number would."""
    objection: str | None
    """Why it is unfit."""


class Recommendation(TypedDict):
    tasks: list[str]
    judge: str | None
    meanwhile: str | None
    """The judge to use while none is recommended."""
    more_labels: int | None
    metric: str
    margin: float
    candidates: list[Candidate]
    """The cheapest first, and those of unknown cost last."""
    text: str


class GateOutcome(TypedDict):
    gate: str
    passed: bool | None
    detail: str
    cases: NotRequired[list[str]]
    """The cases with no score that keep it from being decided."""
    worst: NotRequired[list[str]]
    """If it failed, lines about the cases that did most to fail it."""


class JudgeFacts(TypedDict, total=False):
    name: str
    endpoint: str
    served: dict[str, int]
    arguments: dict[str, Any]
    params_sent: list[Mapping[str, Any]]
    reasoning: dict[str, int]
    price: dict[str, Any] | None


class Part(TypedDict):
    """How many questions a run took, of those that it kept, of all that its task has."""

    taken: int
    """If it is below `kept`, they are a random sample."""
    kept: int
    """After `--where` and `--ids`."""
    total: int
    where: str | None


class Control(TypedDict):
    """An answer that cannot be right, and what the judge made of it. Long texts are cut."""

    kind: str
    id: str
    question: str
    answer: str
    passed: float | None
    """1 or 0, or half for a tie. None if it has no verdict."""
    score: NotRequired[float]
    """If it has one plain score, and that is not the lowest of the scale."""
    reply: str
    """Or why there is no verdict."""


class CascadeFacts(TypedDict):
    agreement: float
    pilot: int
    """How many cases it has. 0 if the run was too small."""
    threshold: float | None
    """How sure a cheaper judge had to be. None if the last judge decided every case."""


class TaskFacts(TypedDict, total=False):
    """What a run records of one task. For another tool's file, it is empty."""

    version: int
    sample: bool
    has_full: bool
    cases: int
    """How many judgments there should be."""
    cases_by_model: dict[str, int]
    answers_per_case: int | None
    answers: dict[str, str]
    published: dict[str, dict[str, float]]
    """The published figures, by metric, of the answer sets that `--with-published` added."""
    samples: dict[str, tuple[str, int]]
    """With `--samples`, the name that each answer is stored under, and its model and number."""
    inputs: list[str]
    """The columns of the questions' file that a prompt, a check or a function reads."""
    unplaced: list[str]
    """The columns that a check reads in a file of both questions and answers: either's, maybe."""
    uses_scores: bool
    """For the checks: whether any of them tests a task's score."""
    is_subset: bool
    part: Part
    checksums: dict[str, str]
    spec: dict[str, Any]
    by_judge: dict[str, dict[str, Any]]
    """The fields in which each judge's variant differs from `spec`."""
    upstream: dict[str, Any]
    """The fields that `--upstream-rules` changes."""
    controls: list[Control]
    """Only if the run was to grade some."""
    cascade: CascadeFacts
    """Only with `panel.agreement`."""
    stopped_early: bool
    dropped: dict[str, int]
    """The models that were shown not to be the best, and how many questions each was asked."""


class GroupFacts(TypedDict):
    """A group of tasks. Its average is the metric `name`."""

    name: str
    members: dict[str, str]
    """By task or inner group, the metric to average."""
    weight_by_size: bool
    lower_is_better: bool


class TuningFacts(TypedDict):
    file: str
    command: str
    """The command that runs the tuned task."""
    changes: list[str]
    is_real: bool
    """Whether it beat both the original and a constant, on the questions held out."""
    held_out: list[str]
    """The ids of those questions."""


class Commit(TypedDict):
    commit: str
    subject: str
    dirty: bool
    """Whether a tracked file had changes that were not committed."""


class Provenance(TypedDict, total=False):
    command: str
    started: str
    """When the command was last started, in ISO 8601 and UTC."""
    git: Commit
    sources: list[str]
    labels: str | None
    tasks: dict[str, TaskFacts]
    groups: dict[str, GroupFacts]
    """The inner groups come first."""
    judges: list[JudgeFacts]
    judge_was_named: bool
    model: JudgeFacts | None
    models: list[JudgeFacts]
    """If there are several. `model` is then the first."""
    card: dict[str, Any] | None
    repeats: int
    limit: int | None
    seed: int
    seed_in_keys: bool
    upstream_rules: bool
    batch: bool
    executor: str | None
    versions: dict[str, str]
    tuning: TuningFacts
    reached_the_end: bool
    """Whether nothing stopped the run, though cases may have failed."""
    needs_change: bool
    """Whether the run stopped for a reason that the same command would meet again."""
    left_out: str
    """What `explain` could not count, which could hide a theme. No gate passes then."""
    warnings: list[str]
    """Only those from before scoring, since `score` makes the others again."""


def decides_nothing(said: Conclusion) -> bool:
    return bool(re.match(r"(This|These figures|The order) decides? nothing", said["text"]))


def in_words(part: Part) -> str:
    """As in "a random 10 of the 20 questions where x > 1, of 80 in all"."""
    taken, kept, total = (f"{number:,}" for number in (part["taken"], part["kept"], part["total"]))
    where = f" where {part['where']}" if part["where"] else ""
    if taken == kept:
        return (
            f"the {taken} of {total} questions{where}" if where else f"{taken} of {total} questions"
        )
    rest = f", of {total} in all" if kept != total else ""
    return f"a random {taken} of the {kept} questions{where}{rest}"


def range_in_words(row: MetricRow, ends: Sequence[float]) -> str:
    low, high = (end * (100 if row.get("is_share") else 1) for end in sorted(ends))
    return f"{row['metric']} of {row['model']} from {low:.4g} to {high:.4g}"


def models_in(provenance: Provenance) -> list[JudgeFacts]:
    return provenance.get("models") or list(filter(None, [provenance.get("model")]))


def sample_tasks(provenance: Provenance) -> list[str]:
    tasks = provenance.get("tasks", {}).values()
    return list(dict.fromkeys(facts["spec"]["name"] for facts in tasks if facts["sample"]))


def is_function(model: JudgeFacts) -> bool:
    return model["name"].startswith(FUNCTION)


def preferred(rows: list[MetricRow]) -> list[MetricRow]:
    """Of the rows that a name matches, the implied ones count only if there are no others."""
    return [row for row in rows if not row.get("implied")] or rows


def sampled_name(metric: str) -> str:
    """What a metric is called when written replies stood in for probabilities."""
    return f"{metric}_sampled"


def is_row_of(row: MetricRow, metric: str) -> bool:
    return row["metric"] in (metric, sampled_name(metric))


@dataclass
class Summary:
    metrics: list[MetricRow]
    counts: dict[str, int]
    usage: dict[str, Any]
    provenance: Provenance
    warnings: list[str] = field(default_factory=list)
    status: str = "complete"
    """`complete`, `incomplete`, `interrupted` or `dry_run`."""
    reason: str | None = None
    """Why it is incomplete."""
    estimate: dict[str, Any] | None = None
    """What a dry run found."""
    conclusions: list[Conclusion] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    gates: list[GateOutcome] = field(default_factory=list)
    stopped_early: bool = False
    questions: list[dict[str, Any]] = field(default_factory=list)
    """From `compare`: for each task, the ids that were added, changed or removed."""
    recommendations: list[Recommendation] = field(default_factory=list)
    """From `agree`: one for each set of judges that were given the same cases."""
    is_brief: bool = False
    """Whether to print only the main figures. It is not stored."""

    @property
    def exit_code(self) -> int:
        verdicts = {gate["passed"] for gate in self.gates}
        of_gates = 1 if False in verdicts else 3 if None in verdicts else 0
        return {"incomplete": 3, "interrupted": 130}.get(self.status, of_gates)

    def rows(self, task: str) -> list[MetricRow]:
        """The task's figures over all its cases."""
        return [row for row in self.metrics if (row["task"], row["group"]) == (task, "all")]

    def to_json(self) -> dict[str, Any]:
        stored = {name: getattr(self, name) for name in _STORED}
        return {
            "format": FORMAT,
            **stored,
            **({"estimate": self.estimate} if self.estimate else {}),
            **({"questions": self.questions} if self.questions else {}),
            **({"recommendations": self.recommendations} if self.recommendations else {}),
        }

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Summary":
        return Summary(**{name: data[name] for name in _STORED})


_STORED = (
    *("status", "reason", "stopped_early", "metrics", "conclusions", "tables", "gates"),
    *("counts", "usage", "warnings", "provenance"),
)

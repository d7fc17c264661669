"""What a cascade saved, and where its last judge's own figures would be, going by its pilot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, sqrt

from judgebench.errors import counted, listed
from judgebench.records.cases import Judgment
from judgebench.records.costs import cost_by_judge
from judgebench.records.results import MetricRow, Summary, TaskFacts, is_row_of, range_in_words
from judgebench.scoring.completeness import is_too_many
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.overall import Overall, overall_of
from judgebench.scoring.worst_cases import is_in
from judgebench.stats.acceptance import fewest_cases
from judgebench.terminal import dollars

_Key = tuple[object, ...]


UNTESTED = (
    "a cascade's cheaper judge may favour one model, so no difference between models or runs is "
    "tested. To compare them, run the last judge alone; cached replies cost nothing."
)


def findings(task: JudgedTask, rows: Sequence[MetricRow]) -> Iterator[str]:
    """Also adds `last_judge` to the main figures among `rows`."""
    if not isinstance(task, Overall):
        yield from filter(None, [_what_it_did(task)])
    texts = []
    for row in (row for row in rows if row["headline"] and rests_on_a_cascade(row, task)):
        if shifts := to_last_judge(row, task):
            row["last_judge"] = [(row["value"] or 0) + shift for shift in shifts]
            texts.append(range_in_words(row, row["last_judge"]))
    if texts:
        yield f"The last judge alone would likely put the {listed(texts, 10, '; ')}."


def object_to_comparisons(summary: Summary, tasks: Sequence[JudgedTask]) -> None:
    """A difference or a rank may have another name than its task."""
    if not any(map(is_used_in, tasks)):
        return
    clear = {task.name for task in tasks} - {task.name for task in tasks if is_used_in(task)}
    rows = [r for r in summary.metrics if ("of" in r or "rank" in r) and r["task"] not in clear]
    for row in rows:
        row.setdefault("objection", UNTESTED)
    for name in dict.fromkeys(row["task"] for row in rows):
        if not any(c["task"] == name and UNTESTED in c["text"] for c in summary.conclusions):
            text = f"The order decides nothing: {UNTESTED}"
            summary.conclusions.insert(0, {"task": name, "text": text})


def is_used_in(task: JudgedTask) -> bool:
    """Whether a cheaper judge may have decided some of the cases behind its figures."""
    return bool(_cascades(task))


def rests_on_a_cascade(row: MetricRow, task: JudgedTask) -> bool:
    """Whether it is a model's figure, in which a cheaper judge stands in for the last."""
    is_of_a_model = "of" not in row and "labelled" not in row
    return bool(is_of_a_model and _cascades(task) and _model(row) in task.models)


def to_last_judge(row: MetricRow, task: JudgedTask) -> tuple[float, float] | None:
    """The least and the most that the last judge alone would add to the figure. None if unknown.

    It is the pilot's paired difference, at 95%. A case on which that judge failed counts at each
    end of the scale.
    """
    parts = task.parts
    own = [part for part in parts if part.name in _cascades(task)]
    if row["value"] is None or any(part.facts.get("uses_scores") for part in parts):
        return None
    pilot, *others = ({_key(j) for j in part.judgments if j.outside_pilot} for part in own)
    if not pilot or any(pilot != other for other in others):
        return None
    changed = [replace(part, judgments=list(map(_outside_pilot, part.judgments))) for part in parts]
    cascaded = overall_of(changed) if isinstance(task, Overall) else changed[0]
    measures = []
    for one in filter(None, (task, cascaded)):
        cases = [j for j in one.judgments if _key(j) in pilot and is_in(j, row["group"])]
        same = (
            (m for m in task.metrics.measures(cases) if is_row_of(row, m.metric)) if cases else ()
        )
        measures += [m for m in same if m.model == _model(row)][:1]
    if len(measures) < 2 or (ends := measures[0].minus_at_ends(measures[1])) is None:
        return None
    least, most = (end.estimate for end in ends or [measures[0].minus(measures[1])] * 2)
    if least.value is None or least.low is None or most.value is None or most.high is None:
        return None
    # The other cases are a sample too, so the margin shrinks less than the difference does.
    outside = 1 - len(pilot) / sum(judgment.status != "missing" for judgment in own[0].judgments)
    down = outside * least.value - sqrt(outside) * (least.value - least.low)
    up = outside * most.value + sqrt(outside) * (most.high - most.value)
    low, high = (not measures[0].per and measures[0].scale) or (-inf, inf)
    return min(max(down, low - row["value"]), up), max(min(up, high - row["value"]), down)


def _what_it_did(task: JudgedTask) -> str | None:
    *cheaper, last = task.facts.get("by_judge") or [""]
    if not (facts := task.facts.get("cascade")):
        if _lets_a_cheaper_judge_decide(task.facts):
            return (
                f"How often this cascade agrees with {last} is not known, so it passes no gate. "
                "Add --set panel.agreement=0.9"
            )
        return None
    promise = f"{100 * facts['agreement']:g}% agreement with {last}"
    if not facts["pilot"]:
        fewest = fewest_cases(facts["agreement"])
        return (
            f"This run is too small for a cascade: a pilot for {promise} needs {fewest:,} cases. "
            f"So {last} judged them all."
        )
    pilot = f"a pilot of {counted(facts['pilot'], 'case')}"
    if facts["threshold"] is None and is_too_many(len(task.unscored), facts["pilot"], 0.05):
        return f"Too many cases have no verdict to show {promise}, so the cascade saved nothing."
    if facts["threshold"] is None:
        return (
            f"In {pilot}, {listed(cheaper)} was not shown to keep {promise}. "
            f"So the cascade saved nothing, and every verdict is that of {last}."
        )
    asked = [judgment for judgment in task.judgments if judgment.calls]
    saved = sum(last not in judgment.judges for judgment in asked)
    return (
        f"The cascade saved {last} {saved:,} of {counted(len(asked), 'case')} "
        f"({saved / max(len(asked), 1):.0%}), with {pilot}. At least 9 in 10 such runs keep "
        f"{promise}.{_costs(asked, last)}"
    )


def _costs(judgments: Sequence[Judgment], last: str) -> str:
    """The cheaper judges' calls may cost more than they save."""
    costs = list(cost_by_judge(judgments).values())
    pilot = [judgment for judgment in judgments if judgment.outside_pilot]
    if None in costs or not (of_pilot := cost_by_judge(pilot).get(last)):
        return ""
    spent, alone = sum(filter(None, costs)), of_pilot * len(judgments) / len(pilot)
    return f" It cost {dollars(spent)}, where {last} alone would cost about {dollars(alone)}."


def _cascades(task: JudgedTask) -> list[str]:
    """The tasks behind this one's figures in which a cheaper judge could decide."""
    behind = {part.name: part.facts for part in task.parts}
    if any(facts.get("uses_scores") for facts in behind.values()):
        behind = task.source.provenance["tasks"]
    return [name for name, facts in behind.items() if _lets_a_cheaper_judge_decide(facts)]


def _lets_a_cheaper_judge_decide(facts: TaskFacts) -> bool:
    if piloted := facts.get("cascade"):
        return piloted["threshold"] is not None
    panel = facts.get("spec", {}).get("panel")
    name = panel.get("name") if isinstance(panel, dict) else panel
    return name == "cascade" and len(facts["by_judge"]) > 1


def _outside_pilot(judgment: Judgment) -> Judgment:
    if not judgment.outside_pilot:
        return judgment
    changed = replace(judgment, status="ok", error=None, calls=())
    changed.conclude(judgment.outside_pilot)
    return changed


def _key(judgment: Judgment) -> _Key:
    return judgment.id, judgment.turn, judgment.models, judgment.sample


def _model(row: MetricRow) -> str:
    return row.get("name_in_run", row["model"])

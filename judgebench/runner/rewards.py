"""Turn a trainer's prompts and completions into rows, and their judgments into rewards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from judgebench.errors import InputError, listed, suggest
from judgebench.records.cases import Judgment
from judgebench.records.rows import NAMES, column_name
from judgebench.records.samples import sample_name
from judgebench.runner.compiling import RunSetup
from judgebench.runner.loaded_task import LoadedTask

RewardFrom = str | Mapping[str, float] | None

_NOT_COLUMNS = ("completion_ids", "environments")  # TRL has one of each for each completion
_GOLD = ("answer", "solution")


def _names_of(*fields: str) -> set[str]:
    return {name for field in fields for name in NAMES[field]}


_EXCHANGE = _names_of("question", "answer", "messages")


def weights_of(run: RunSetup, reward_from: RewardFrom) -> dict[str, float]:
    """By criterion. Empty if the task has one score."""
    criteria = [one.name for one in run.tasks[0].compiled.criteria]
    if reward_from is None:
        return dict.fromkeys(criteria, 1.0) if len(criteria) == 1 else {}
    weights = {reward_from: 1.0} if isinstance(reward_from, str) else dict(reward_from)
    for name, weight in weights.items():
        if name not in criteria:
            raise InputError(
                f"reward_from: there is no criterion {name!r}. {suggest(name, criteria)}"
            )
        if not isinstance(weight, int | float) or not abs(weight) < float("inf"):
            raise InputError(f"reward_from: the weight of {name!r} must be a number.")
    if not any(weights.values()):
        raise InputError("reward_from needs a weight that is not 0.")
    return weights


class RewardBatch:
    """A task with its own questions takes one answer to each from a model, so the completions of
    one prompt are dealt out to several made-up models.
    """

    def __init__(
        self,
        run: RunSetup,
        weights: Mapping[str, float],
        prompts: Sequence[Any],
        completions: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> None:
        _check_gives_rewards(run, weights)
        if isinstance(prompts, str) or len(prompts) != len(completions):
            raise InputError("reward needs a list of prompts, and one completion for each.")
        task = run.tasks[0].compiled
        self._weights, self._scales = weights, {one.name: one.scale for one in task.criteria}
        self._size = len(completions)
        mapped = {k: v for k, v in task.spec.answers.columns.items() if isinstance(v, str)}
        columns = _columns(keywords, self._size, mapped, run)
        self.rows: dict[str, list[dict[str, Any]]] = {}
        self._places: dict[tuple[str, int], int] = {}
        times_asked = Counter[str]()
        for place, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            row = {name: values[place] for name, values in columns.items()}
            row[mapped.get("question") or "prompt"] = prompt
            row[mapped.get("answer") or "completion"] = completion
            model = "completions"
            if task.spec.questions:
                ids = [row[name] for name in (mapped.get("id"), *_names_of("id")) if name in row]
                times_asked[key := repr(ids or prompt)] += 1
                model = sample_name(model, times_asked[key])
            else:
                row = {name: value for name, value in row.items() if name not in _names_of("id")}
                row[mapped.get("id") or "id"] = place
            self.rows.setdefault(model, []).append(row)
            self._places[model, len(self.rows[model])] = place

    def rewards(self, task: LoadedTask, judgments: Sequence[Judgment]) -> list[float | None]:
        """A completion with several turns gets their mean, and None if any of them failed."""
        values: list[list[float | None]] = [[] for _ in range(self._size)]
        for judgment in judgments:
            model = judgment.models[-1]
            if line := task.lines.get((model, judgment.id)):
                value = self._value(judgment, model) if judgment.ok else None
                values[self._places[model, line]].append(value)
        return [None if None in own or not own else fmean(x or 0 for x in own) for own in values]

    def _value(self, judgment: Judgment, model: str) -> float:
        if judgment.winner:
            return 100 * judgment.points(model)
        if model not in judgment.scores:
            raise InputError(
                f"{judgment.task} gives classes and no scores. Name the class that scores 100 with "
                'overrides={"protocol.passing": "CLASS"}.'
            )
        if not isinstance(score := judgment.scores[model], Mapping):
            return float(score)
        total = 0.0
        for name, weight in self._weights.items():  # a negative one turns its scale around
            total += abs(weight) * (
                score[name] if weight > 0 else sum(self._scales[name]) - score[name]
            )
        return total / sum(map(abs, self._weights.values()))


def _check_gives_rewards(run: RunSetup, weights: Mapping[str, float]) -> None:
    if len(run.tasks) > 1:
        raise InputError("reward needs a Grader with one task. Make one Grader for each.")
    task = run.tasks[0]
    spec, size = task.compiled.spec, task.protocol.answers_per_case
    if spec.cases or not (size == 1 or (size == 2 and spec.baseline and spec.baseline.source)):
        raise InputError(
            f"{spec.name} compares answers with each other, so it has no reward for one alone. "
            "Use a task such as single, rubric or checklist."
        )
    if spec.criteria and not weights:
        first = next(iter(spec.criteria))
        raise InputError(
            f"{spec.name} gives a score for each of {listed(spec.criteria)}. Say which makes the "
            f"reward: Grader(…, reward_from={first!r}), or "
            f"reward_from={dict.fromkeys(spec.criteria, 1)} for a weighted mean."
        )


def _columns(
    keywords: Mapping[str, Any], size: int, mapped: Mapping[str, str], run: RunSetup
) -> dict[str, list[Any]]:
    """A dataset's own `question` or `response` must not pass for the prompt or the completion."""
    lists = {
        name: values
        for name, values in keywords.items()
        if name not in _NOT_COLUMNS and hasattr(values, "__len__") and not callable(values)
    }
    for name, values in lists.items():
        if isinstance(values, str | Mapping) or len(values) != size:
            raise InputError(f"reward: {name} must be a list with one value for each completion.")
    columns = {
        name: list(values)
        for name, values in lists.items()
        if column_name(name) not in _EXCHANGE or name in mapped.values()
    }
    has_reference = "reference" in mapped or _names_of("reference") & set(map(column_name, lists))
    if not has_reference and (gold := next(filter(lists.__contains__, _GOLD), None)):
        run.reporter.say(f"reward: the column {gold!r} is shown to the judge as the reference.")
        columns.pop(gold, None)
        columns["reference"] = list(lists[gold])
    return columns

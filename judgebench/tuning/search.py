"""Try changes to a judge on the tuning part of the labels. The held-out part is not seen here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from judgebench.errors import CaseFailed, JudgebenchError, counted
from judgebench.options import TuneOptions
from judgebench.records.cases import Judgment
from judgebench.scoring.completeness import is_too_many
from judgebench.scoring.judged_task import JudgedTask
from judgebench.task.calibration import can_be_calibrated
from judgebench.tuning import calibrating
from judgebench.tuning.calls import TuningCalls
from judgebench.tuning.examples import ExampleMaker
from judgebench.tuning.guidance import guidance_prompt
from judgebench.tuning.label_errors import error_of
from judgebench.tuning.label_parts import LabelParts

# The chance that scores which are only noise get calibrated, for the original prompt and for each
# of the three changed ones. Together they stay under 5%.
_LEVEL, _LEVEL_IF_CHANGED = 0.025, 0.005


@dataclass(frozen=True)
class Candidate:
    """The task with some changes, and its verdicts on the cases used to compare candidates."""

    prompt: dict[str, Any]
    """The fields that change what the judge is sent."""
    cases: Sequence[Judgment]
    calibration: dict[str, dict[float, float]] = field(default_factory=dict)

    @property
    def changes(self) -> dict[str, Any]:
        return self.prompt | ({"calibration": self.calibration} if self.calibration else {})

    @property
    def name(self) -> str:
        return " + ".join(self.changes) or "no change"


class Search:
    def __init__(self, options: TuneOptions, task: JudgedTask, parts: LabelParts) -> None:
        self._options, self._task, self._parts = options, task, parts
        self.remarks: list[str] = []
        """What could not be tried, and why."""
        self._may_calibrate = "calibration" in options.methods and all(
            map(can_be_calibrated, parts.tuning)
        )
        if "calibration" in options.methods and not self._may_calibrate:
            self.remarks.append(
                "No calibration was tried: it is for judges that give scores alone."
            )

    def candidates(self, calls: TuningCalls | None) -> list[Candidate]:
        """The simplest comes first. Without calls, they are compared on all the tuning cases."""
        parts = self._parts
        compared = parts.choosing if calls else parts.tuning
        found = self._with_calibration(Candidate({}, compared), parts.tuning)
        for prompt in self._prompts(calls) if calls else ():
            assert calls
            cases = calls.judged(f"Trying {' + '.join(prompt)}", prompt, compared)
            candidate = Candidate(prompt, cases)
            if calls.has_imagined:
                found.append(replace(candidate, cases=compared))
            elif problem := too_many_failures(cases, self._options.max_failures):
                self.remarks.append(f"With {candidate.name}, {problem} So that was not chosen.")
            else:
                found += self._with_calibration(candidate, cases)
        is_known = not (calls and calls.has_imagined)
        if self._may_calibrate and is_known and not any(one.calibration for one in found):
            self.remarks.append(
                "No calibration helps: the judge's scores do not clearly rise with the labels, or "
                "they match them already."
            )
        return found

    def _prompts(self, calls: TuningCalls) -> list[dict[str, Any]]:
        tried = self._options.methods
        guidance = self._guidance(calls) if "guidance" in tried else {}
        examples = self._examples() if "examples" in tried else {}
        both = guidance | examples if guidance and examples else {}
        return [prompt for prompt in (guidance, examples, both) if prompt]

    def _guidance(self, calls: TuningCalls) -> dict[str, Any]:
        prompt = guidance_prompt(self._task, self._parts.teaching)
        written = (
            calls.guidance(prompt) if prompt else CaseFailed("there is no disagreement to study")
        )
        if isinstance(written, CaseFailed):
            self.remarks.append(f"No guidance was tried: {str(written).rstrip('.')}.")
            return {}
        earlier = (self._task.compiled.spec.guidance or "").strip()
        return {"guidance": "\n\n".join(filter(None, (earlier, written)))}

    def _examples(self) -> dict[str, Any]:
        made = ExampleMaker(self._task, self._parts.teaching).chosen(self._options.examples)
        if not made:
            self.remarks.append(
                "No examples were tried: an example must be a short case of text alone, which one "
                "reply decides, with a label that the judge could have given."
            )
            return {}
        examples = (*self._task.compiled.spec.examples, *made)
        return {"examples": [one.model_dump(exclude_defaults=True) for one in examples]}

    def _with_calibration(self, plain: Candidate, known: Sequence[Judgment]) -> list[Candidate]:
        """The candidate, and the same calibrated. `known` is all that its prompt has judged."""
        scales = self._task.compiled.scales
        level = _LEVEL_IF_CHANGED if plain.prompt else _LEVEL
        if not (curves := self._may_calibrate and calibrating.fitted(known, scales, level)):
            return [plain]
        unseen = calibrating.cross_validated(known, list(curves), self._parts.questions)
        by_case = {(case.id, case.turn, case.models, case.sample): case for case in unseen}
        cases = [by_case[case.id, case.turn, case.models, case.sample] for case in plain.cases]
        return [plain, Candidate(plain.prompt, cases, curves)]


def errors_of(candidates: Sequence[Candidate]) -> list[float]:
    """Each one's mean error, on the cases that all of them scored."""
    rows = [
        row
        for row in zip(*(one.cases for one in candidates), strict=True)
        if all(j.ok for j in row)
    ]
    if not rows:
        raise JudgebenchError("no case was scored under every change. Lower --max-failures.")
    return [round(fmean(map(error_of, column)), 9) for column in zip(*rows, strict=True)]


def too_many_failures(cases: Sequence[Judgment], max_failures: float) -> str | None:
    failed = [case for case in cases if not case.ok]
    is_all = bool(failed) and len(failed) == len(cases)
    if not (is_all or is_too_many(len(failed), len(cases), max_failures)):
        return None
    return (
        f"{len(failed):,} of {counted(len(cases), 'case')} failed, more than --max-failures allows "
        f"(id {failed[0].id}: {failed[0].error})."
    )

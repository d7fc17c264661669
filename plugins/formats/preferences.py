"""Chosen and rejected answers, for preference training, in TRL's conversational layout."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any, NamedTuple

from judgebench import Call, Format, InputError, Judgment, Recorded
from judgebench.analysis.battles import battles, first_places
from judgebench.hooks.readings import ranked
from judgebench.table_writers import write_json_lines
from judgebench_plugins.formats.shared import item_of


class _Answer(NamedTuple):
    case: Judgment
    model: str
    chat: Sequence[Any]


class Preferences(Format):
    """One row for each two answers of which one was clearly better. Ties and failures give none.

    A model's several answers to one question give one row: the best against the worst.
    """

    def export(self, recorded: Recorded, path: Path) -> int:
        samples: dict[tuple[str, int, str], list[Judgment]] = {}
        others = []
        for judgment in recorded.judgments:
            owners = {recorded.samples.get(name, ("",))[0] for name in judgment.models}
            if len(owners) == 1 and (owner := owners.pop()):
                samples.setdefault((judgment.id, judgment.turn, owner), []).append(judgment)
            elif _holds_in_any_order(judgment):
                others.append(judgment)
        chosen = [battle for own in samples.values() for battle in _best_and_worst(own)]
        # Rows are written one at a time, since 100 models have 4,950 pairs on each question.
        pairs = (battles(some).winners_and_losers(_answer) for some in (others, chosen))
        rows = filter(None, starmap(_row, chain(*pairs)))
        if not (first := next(rows, None)):
            raise InputError("no answer here beat another, so there is no pair to write.")
        return write_json_lines(path, chain([first], rows))


def _best_and_worst(judgments: list[Judgment]) -> list[Judgment]:
    """The one battle between them, if the best is clear."""
    scored = [judgment for judgment in judgments if judgment.ok]
    if not scored:
        return []
    if not all(isinstance(x, int | float) for j in scored for x in j.scores.values() or [None]):
        raise InputError("this needs one score for each answer, and not a rubric or a class.")
    scores = {model: score for judgment in scored for model, score in judgment.scores.items()}
    best = max(scores, key=scores.__getitem__)
    calls = tuple(call for judgment in scored for call in judgment.calls)
    beaten = [model for model in scores if _clearly_beats(best, model, calls)]
    if not beaten:
        return []
    worst = min(beaten, key=scores.__getitem__)
    pair = {model: scores[model] for model in (best, worst)}
    return [replace(scored[0], models=(best, worst), scores=pair, winner=None)]


def _clearly_beats(best: str, other: str, calls: Sequence[Call]) -> bool:
    """Where answers were shown together, it was put first in most of the orders with both."""
    together = [call for call in calls if len(call.order) > 1 and call.reading]
    if not together:
        return best != other
    firsts = [ranked(call)[0] for call in together if {best, other} <= set(call.order)]
    return best != other and 2 * firsts.count(best) > len(firsts)


def _holds_in_any_order(judgment: Judgment) -> bool:
    """Whether the winner holds in other orders. If not, training would learn position bias."""
    firsts = first_places(judgment)
    if firsts:
        return 2 * firsts.count(judgment.winner or "") > len(firsts)
    return len(set(judgment.by_order)) < 2


def _answer(case: Judgment, model: str) -> _Answer:
    return _Answer(case, model, item_of(case).transcript(model, case.turn).chat())


def _row(chosen: _Answer, rejected: _Answer) -> dict[str, Any] | None:
    pairs = enumerate(zip(chosen.chat, rejected.chat, strict=False))
    shared = next((n for n, (ours, theirs) in pairs if ours != theirs), None)
    if shared is None:
        return None
    return {
        "prompt": chosen.chat[:shared],
        "chosen": chosen.chat[shared:],
        "rejected": rejected.chat[shared:],
        "chosen_model": chosen.model,
        "rejected_model": rejected.model,
        "id": chosen.case.id,
        "turn": chosen.case.turn,
    }

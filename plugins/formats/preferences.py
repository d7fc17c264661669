"""Chosen and rejected answers, for preference training, in TRL's conversational layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from judgebench import Call, Format, InputError, Judgment, Recorded
from judgebench.analysis.battles import battles, first_places
from judgebench.hooks.readings import ranked
from judgebench.records.cases import TIE
from judgebench.table_writers import write_json_lines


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
        fought = battles(others).decided()
        return write_json_lines(path, _all_rows(chain(fought.where(fought.winner != TIE), chosen)))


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
    return list(battles([replace(scored[0], models=(best, worst), scores=pair, winner=None)]))


def _clearly_beats(best: str, other: str, calls: Sequence[Call]) -> bool:
    """Where answers were shown together, it was put first in most of the orders with both."""
    together = [call for call in calls if len(call.order) > 1 and call.reading]
    if not together:
        return best != other
    firsts = [ranked(call)[0] for call in together if {best, other} <= set(call.order)]
    return best != other and 2 * firsts.count(best) > len(firsts)


def _holds_in_any_order(judgment: Judgment) -> bool:
    """Or a judge's liking for a position would be taught as a preference."""
    firsts = first_places(judgment)
    if firsts:
        return 2 * firsts.count(judgment.winner or "") > len(firsts)
    return len(set(judgment.by_order)) < 2


def _all_rows(fought: Iterable[Judgment]) -> Iterator[dict[str, Any]]:
    """One at a time, since 100 models have 4,950 pairs on each question."""
    rows = (row for battle in fought for row in _rows(battle))
    if not (first := next(rows, None)):
        raise InputError("no answer here beat another, so there is no pair to write.")
    return chain([first], rows)


def _rows(battle: Judgment) -> Iterator[dict[str, Any]]:
    if not battle.ok or battle.winner == TIE:
        return
    if not (battle.item and battle.item.questions):
        raise InputError("this source lacks the questions and answers. Export a run folder.")
    better, worse = sorted(battle.models, key=lambda model: model != battle.winner)
    chosen, rejected = (battle.item.transcript(m, battle.turn).chat() for m in (better, worse))
    pairs = enumerate(zip(chosen, rejected, strict=False))
    shared = next((n for n, (ours, theirs) in pairs if ours != theirs), None)
    if shared is None:
        return
    yield {
        "prompt": chosen[:shared],
        "chosen": chosen[shared:],
        "rejected": rejected[shared:],
        "chosen_model": better,
        "rejected_model": worse,
        "id": battle.id,
        "turn": battle.turn,
    }

"""The figures of `explain`: each theme's share of the failures, and its change between runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from judgebench.analysis.difference import real_side
from judgebench.analysis.grouping import by_model
from judgebench.analysis.shares import side, worded
from judgebench.errors import InputError, counted, listed
from judgebench.hooks.aggregator import Aggregator, Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Figure, Table
from judgebench.records.rubrics import Criterion
from judgebench.stats.differences import holm, paired_difference
from judgebench.stats.permutations import excess_and_p

THEME_RATE, NO_THEME_RATE = "theme_rate", "no_theme_rate"
THEME_CHANGE, NO_THEME_CHANGE = "theme_change", "no_theme_change"
NO_THEME = "(no theme)"
WHY = "why it failed"
"""The column of a failure that has its judge's reasons, its failed checks or its error."""
COUNTING = "how it is counted"
"""The column with the key of its `question`, and that question's `sizes` in a test of two runs."""

_EXAMPLES = 3
_Marks = Mapping[int, Mapping[str, bool]]
"""By the `id()` of each judgment."""


def themes_of(case: Judgment) -> dict[str, str]:
    """The names and descriptions of the themes that it was asked about. Empty in other runs."""
    fields = case.item.fields if case.item else {}
    entries = fields["checklist"] if COUNTING in fields else ()
    return {one["name"]: one["description"] for one in entries}


def marks_of(case: Judgment) -> dict[str, bool]:
    """Whether each theme fits, and `NO_THEME`. Empty if the judge gave no marks."""
    pairs = zip(themes_of(case), case.claims, strict=False) if case.claims else ()
    marks = {name: verdict == Criterion.MET for name, verdict in pairs}
    return marks | {NO_THEME: not any(marks.values())} if marks else {}


class ThemeRate(Aggregator):
    """Each case is a failure. Over all of them, `theme_rate` is the share that fits any theme.

    Each of `pairs` names an `earlier` and a `later` model. It has the `sizes` of the questions to
    test them on, as rows of answers before, answers after and questions, and how many `failures`
    those have. `about` is what to say of how the failures were chosen.
    """

    metrics = (THEME_RATE, NO_THEME_RATE, THEME_CHANGE, NO_THEME_CHANGE)

    def __init__(
        self, pairs: list[dict[str, Any]] | None = None, about: list[str] | None = None
    ) -> None:
        self._pairs, self._about = pairs or [], about or []

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        return _overall(judgments, {id(case): marks_of(case) for case in judgments})

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        if not all(map(themes_of, judgments)):
            raise InputError(f"{THEME_RATE} is for the folders that `judgebench explain` writes.")
        marks = {id(case): marks_of(case) for case in judgments}
        for overall in _overall(judgments, marks):
            if overall.metric == NO_THEME_RATE:
                yield _with_examples(overall, NO_THEME)
                continue
            yield overall.figure()
            figures = (_with_examples(one, name) for name, one in by_theme(overall, marks).items())
            yield from sorted(figures, key=lambda figure: -figure.extra["failures"])
        changes = [one for pair in self._pairs for one in _changes(pair, judgments, marks)]
        for change, p in zip(changes, holm([one.extra["p"] for one in changes]), strict=True):
            yield replace(change, extra={**change.extra, "p": p})

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return iter(())

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterator[str | Table]:
        shown: dict[str, list[Figure]] = {}
        for figure in (one for one in figures if "theme" in one.extra and one.n):
            shown.setdefault(figure.model, []).append(figure)
        changes = [one for own in shown.values() for one in own if "p" in one.extra]
        if changes:
            yield _what_changed(changes)
        elif self._pairs:
            yield "No change is tested: the questions to test on have no failure, or lack some."
        for model, own in shown.items():
            if "p" in own[0].extra:
                yield _change_table(model, own)
                continue
            top, none = own[0], own[-1]
            yield _share_table(model, own)
            if top.extra["failures"]:
                share = f"in {worded(top.estimate)} of its failures"
                yield f"The commonest theme of {model} is “{top.extra['theme']}”, {share}."
            yield (
                f"Of the {counted(none.n, 'marked failure')} of {model}, "
                f"{none.extra['failures']:,} had no theme: {worded(none.estimate)}."
            )
        if any(side(one.estimate) and not _verdict(one) for one in changes):
            yield "An interval stands alone, while p allows for all the tests. Go by p."
        yield from self._about


def _overall(judgments: Sequence[Judgment], marks: _Marks) -> Iterator[Measure]:
    def fits_any(case: Judgment, model: str) -> float | None:
        return None if (none := _fits(marks, NO_THEME, case, model)) is None else 100 - none

    for model, cases in by_model(judgments).items():
        yield Measure(model, THEME_RATE, cases, fits_any, (0, 100), True, lower_is_better=None)
        yield Measure(model, NO_THEME_RATE, cases, partial(_fits, marks, NO_THEME), (0, 100))


def by_theme(overall: Measure, marks: _Marks | None = None) -> dict[str, Measure]:
    """A model's `theme_rate` of each theme, from that of any. Empty for another metric."""
    names = themes_of(overall.cases[0]) if overall.metric == THEME_RATE else ()
    return {
        name: replace(overall, value=partial(_fits, marks or {}, name), headline=False)
        for name in names
    }


def _fits(marks: _Marks, theme: str, case: Judgment, _model: str) -> float | None:
    mark = (marks.get(id(case)) or marks_of(case)).get(theme)
    return None if mark is None else 100.0 * mark


def _named(theme: str) -> dict[str, Any]:
    return {"theme": theme} | ({} if theme == NO_THEME else {"group": f"theme={theme}"})


def _with_examples(measure: Measure, theme: str) -> Figure:
    """The clearest examples are those that fit the fewest other themes."""
    found = [case for case, value in measure.observations if value]
    found.sort(key=lambda case: case.claims.count(Criterion.MET))
    examples = list({case.question_id: case.id for case in found}.values())[:_EXAMPLES]
    extra = _named(theme) | {"failures": len(found), "examples": examples}
    return replace(measure.figure(), extra=extra)


def _changes(
    pair: Mapping[str, Any], judgments: Sequence[Judgment], marks: _Marks
) -> Iterator[Figure]:
    """In the share of all answers. The share of failures also rises when others are mended."""
    models = pair["earlier"], pair["later"]
    own = [(c, c.item.fields[COUNTING]) for c in judgments if c.item and c.models[0] in models]
    own = [(case, facts) for case, facts in own if facts["sizes"]]
    if not own or len(own) != pair["failures"]:  # a lost case must not count as a pass
        return
    failing = {facts["question"]: tuple(facts["sizes"]) for _, facts in own}
    passing = Counter({(a, b): times for a, b, times in pair["sizes"]}) - Counter(failing.values())
    sizes = np.array([*failing.values(), *passing.elements()])
    rows = {question: row for row, question in enumerate(failing)}
    cells = [2 * rows[facts["question"]] + models.index(case.models[0]) for case, facts in own]

    def total(values: Sequence[bool]) -> np.ndarray:
        return np.bincount(cells, values, sizes.size).reshape(sizes.shape)

    unmarked = total([not marks[id(case)] for case, _ in own])
    marked = np.maximum(total([True] * len(own)).sum(axis=0) - unmarked.sum(axis=0), 1)
    for theme in (*themes_of(own[0][0]), NO_THEME):
        known = total([marks[id(case)].get(theme, False) for case, _ in own])
        likely = 100 * (known + unmarked * known.sum(axis=0) / marked)
        estimate = paired_difference(*likely.T, over=(sizes[:, 0], sizes[:, 1]), span=100).estimate
        # A change must hold even if every failure that has no marks speaks against it.
        sign = np.sign(estimate.value or 0)
        excess, p = excess_and_p(known + unmarked * [sign > 0, sign < 0], sizes)
        before, after = (likely.sum(axis=0) / sizes.sum(axis=0)).tolist()
        extra = _named(theme) | {
            "before": before,
            "after": after,
            "p": p if excess * sign > 0 else 1,
        }
        metric = NO_THEME_CHANGE if theme == NO_THEME else THEME_CHANGE
        lacking = int(unmarked.sum())
        size = int(sizes.sum()) - lacking
        yield Figure(f"{models[1]} - {models[0]}", metric, estimate, size, lacking, extra=extra)


def _verdict(change: Figure) -> str:
    return ("", "grew", "shrank")[real_side(change.estimate.value, change.extra["p"])]


def _what_changed(changes: Sequence[Figure]) -> str:
    has_pairs = len({one.model for one in changes}) > 1
    real = [
        f"“{one.extra['theme']}” {_verdict(one)} from {one.extra['before']:.1f}% to "
        f"{one.extra['after']:.1f}% of all answers" + f" in {one.model}" * has_pairs
        for one in changes
        if _verdict(one)
    ]
    found = listed(real, len(real), "; ") or "No theme is shown to have grown or shrunk"
    unmarked = ", and for any marks that the unmarked failures could have"
    return (
        f"{found}, allowing for {counted(len(changes), 'test')}"
        f"{unmarked * any(one.failed for one in changes)}."
    )


def _interval(figure: Figure) -> str:
    low, high = figure.estimate.low, figure.estimate.high
    return "-" if low is None else f"{low:z.1f} to {high:z.1f}"


def _share_table(model: str, shares: Sequence[Figure]) -> Table:
    rows = [
        [
            one.extra["theme"],
            f"{one.estimate.value:.1f}",
            _interval(one),
            f"{one.extra['failures']}/{one.n}",
            ", ".join(one.extra["examples"]),
        ]
        for one in shares
    ]
    title = f"{model}: each theme's share of the failures, in percent. A failure can fit several."
    return Table(title, ["theme", THEME_RATE, "95% interval", "failures", "such as id"], rows)


def _change_table(name: str, changes: Sequence[Figure]) -> Table:
    rows = [
        [
            one.extra["theme"],
            f"{_verdict(one)} {one.estimate.value:+z.1f}".strip(),
            _interval(one),
            "<0.001" if one.extra["p"] < 0.001 else f"{one.extra['p']:.3f}",
            *(f"{one.extra[end]:.1f}" for end in ("before", "after")),
        ]
        for one in sorted(changes, key=lambda one: one.extra["p"])
    ]
    columns = ["theme", "change", "95% interval", "p", "before", "after"]
    return Table(f"{name}, in % of all answers", columns, rows)

"""The mean score, where a question counts under each of several tags."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from unicodedata import normalize

from judgebench import Aggregator, Figure, InputError, Judgment, Measure, from_cell
from judgebench.analysis.scores import MeanScore
from judgebench_plugins.aggregators.group_mean import Reweighted


@lru_cache(4096)
def tag_key(tag: str) -> str:
    """Spellings that differ only in case, or in what is between their words, are one tag."""
    return re.sub(r"[\s_-]+", " ", normalize("NFKC", tag)).casefold()


def tag_names(tags: Iterable[str]) -> dict[str, str]:
    """The spelling to show for each key. Of several, it is the one most in lower case."""
    return {tag_key(tag): tag for tag in sorted(set(tags))}


class MeanByTag(Aggregator):
    """The mean score, with a group `FIELD=TAG` for each tag in the question's `field`.

    A score is worth (score - `zero`) * `times`. With `weights` by tag, `macro_NAME` is the weighted
    mean of the tags' figures. `skip_empty` and `skip_ending` leave out of both the answers that
    are empty, or that end with that text. The overall figure always has them all.
    """

    def __init__(
        self,
        field: str,
        weights: dict[str, float] | None = None,
        zero: float = 0,
        times: float = 1,
        skip_empty: bool = False,
        skip_ending: str | None = None,
        scale: tuple[float, float] = (1, 10),
        score_name: str = "mean_score",
    ) -> None:
        self._field, self._weights = field, {tag_key(t): w for t, w in (weights or {}).items()}
        self._names = tag_names(weights or ())
        if len(self._weights) < len(weights or ()):
            raise InputError("`weights` has two spellings of one tag. Keep one.")
        if min((times, *self._weights.values())) <= 0:
            raise InputError("`times` and each of `weights` must be above 0.")
        self._zero, self._times = zero, times
        self._skip_empty, self._skip_ending = skip_empty, skip_ending
        self._scale = self._worth(scale[0]), self._worth(scale[1])
        self._means, self._macro = MeanScore(scale, (), score_name), f"macro_{score_name}"
        self.metrics = [score_name, *([self._macro] if weights else [])]

    def measures(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        for overall in self._overall(judgments):
            yield overall
            yield from self._weighted(overall)

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        names = tag_names(tag for case in judgments for tag in self._written(case)) | self._names
        for overall in self._overall(judgments):
            yield overall.figure()
            yield from (macro.figure() for macro in self._weighted(overall))
            for tag, cases in sorted(self._by_tag(overall).items()):
                # `group_by` cannot make these groups, since they overlap.
                figure = replace(overall, cases=cases, headline=False).figure()
                yield replace(figure, extra={"group": f"{self._field}={names[tag]}"})

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        return (overall.figure() for overall in self._overall(judgments))

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        if not any(case.item and self._field in case.item.fields for case in judgments):
            yield (
                f"No question has the column {self._field!r}. A run saves only the columns that "
                "its task names, so give this metric to `run`. Cached replies cost nothing."
            )
        for overall in self._overall(judgments) if self._weights else ():
            if absent := [self._names[t] for t, size in self._sizes(overall).items() if not size]:
                yield (
                    f"{overall.model} has no {self._macro}, since no answer was scored in "
                    f"{', '.join(absent)}."
                )

    def _overall(self, judgments: Sequence[Judgment]) -> Iterator[Measure]:
        if any(isinstance(x, Mapping) for case in judgments for x in case.scores.values()):
            raise InputError("this metric needs one score for each answer, and not a rubric.")
        for measure in self._means.measures(judgments):
            yield replace(measure, value=self._value, scale=self._scale)

    def _weighted(self, overall: Measure) -> Iterator[Measure]:
        """A tag's weight is shared among its cases, so this is a weighted mean of cases too."""
        sizes = self._sizes(overall)
        if not sizes or not all(sizes.values()):
            return

        def weight(sizes: Mapping[str, int], case: Judgment) -> float:
            tags = self._tags(case, overall.model)
            return sum(self._weights[tag] / sizes[tag] for tag in tags if tag in sizes)

        def weights_of(cases: Sequence[Judgment]) -> Callable[[Judgment], float]:
            return partial(weight, self._sizes(replace(overall, cases=cases)))

        cases = list(filter(own := partial(weight, sizes), overall.cases))
        same = (overall.model, self._macro, cases, overall.value, overall.scale)
        yield Reweighted(*same, weight=own, weights_of=weights_of)

    def _sizes(self, overall: Measure) -> dict[str, int]:
        """The scored questions of each tag. Several answers to one question count as one."""
        by_tag = self._by_tag(overall) if self._weights else {}
        return {
            tag: len({(case.id, case.turn) for case in by_tag.get(tag, ()) if case.ok})
            for tag in self._weights
        }

    def _by_tag(self, overall: Measure) -> dict[str, list[Judgment]]:
        found: dict[str, list[Judgment]] = {}
        for case in overall.cases:
            for tag in self._tags(case, overall.model):
                found.setdefault(tag, []).append(case)
        return found

    def _tags(self, case: Judgment, model: str) -> list[str]:
        """Their keys. An answer that is skipped has none."""
        if not case.item:
            return []
        for answer in case.item.answers.get(model, ())[case.turn - 1 : case.turn]:
            is_cut = self._skip_ending and answer.rstrip().endswith(self._skip_ending)
            if is_cut or (self._skip_empty and not answer.strip()):
                return []
        return sorted(set(map(tag_key, self._written(case))))

    def _written(self, case: Judgment) -> set[str]:
        """A list, or texts with commas between them."""
        given = from_cell(case.item.fields.get(self._field)) if case.item else None
        tags = given if isinstance(given, list | tuple) else str(given or "").split(",")
        return {str(tag).strip() for tag in tags if tag is not None} - {""}

    def _value(self, case: Judgment, model: str) -> float:
        return self._worth(case.scores[model])

    def _worth(self, score: float) -> float:
        return float((score - self._zero) * self._times)

"""What matters in choosing a judge, pooled over all the tests that it took."""

from collections.abc import Iterator, Sequence

from judgebench import Aggregator, Figure, Judgment
from judgebench.analysis.bias import Bias
from judgebench.analysis.label_join import join
from judgebench.analysis.shares import as_headline, judge_of, share, worded
from judgebench_plugins.aggregators.accuracy import credits

_BIASES = ("position_consistency", "length_preference")


class Card(Aggregator):
    def __init__(self, judge: str | None = None, seed: int = 0) -> None:
        self._judge, self._seed = judge, seed

    def figures(self, judgments: Sequence[Judgment]) -> Iterator[Figure]:
        judge = self._judge or judge_of(judgments)
        seen = [(j.question_id, credit) for j in judgments for credit in credits(j)]
        seen += [
            (one.question_id, float(x)) for one in join(judgments, "class") for x in one.matches
        ]
        yield as_headline(share(judge, "label_agreement", seen), judgments)
        pairs = [j for j in judgments if len(j.models) == 2]
        biases = Bias(judge=judge, seed=self._seed).figures(pairs)
        yield from (Figure(judge, f.metric, f.estimate, f.n) for f in biases if f.metric in _BIASES)
        # Only first replies: asking again hides the fault, at a price.
        firsts = (
            (j, c) for j in judgments for c in j.calls if c.reply is not None and not c.attempt
        )
        unread = [(j.question_id, float(call.reading is None)) for j, call in firsts]
        yield share(judge, "unreadable_rate", unread)

    def findings(self, judgments: Sequence[Judgment], figures: Sequence[Figure]) -> Iterator[str]:
        found = {figure.metric: figure.estimate for figure in figures}
        claims = [f"agrees with {worded(found['label_agreement'])} of the labels"]
        if kept := found.get("position_consistency"):
            claims.append(f"keeps {worded(kept)} of its verdicts when the answers change places")
        if gap := found.get("length_preference"):
            claims.append(
                f"picks the longer answer {worded(gap, ' points')} more than the labels do"
            )
        yield f"{figures[0].model} {'; '.join(claims)}."

"""What the report says of the order of a leaderboard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from judgebench.analysis.difference import PairedTest
from judgebench.errors import InputError, listed
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Table
from judgebench.render.sheets import Row, with_texts
from judgebench.scoring.deciding import lead
from judgebench.scoring.leads import Leads, leads_in_order

_MOST_IN_HEADLINE = 3


class Standings:
    def __init__(
        self,
        rows: Sequence[Row],
        judgments: Sequence[Judgment],
        measures: Mapping[str, Measure],
        has_best: bool = True,
    ) -> None:
        """`measures` are by model. With none, nothing is tested."""
        self._ranked = sorted(
            (r for r in rows if r["value"] is not None), key=lambda r: -r["value"]
        )
        paired = {model for j in judgments if len(j.models) == 2 for model in j.models}
        opponents = paired - {row["model"] for row in rows}
        self._against = f" against {opponents.pop()}" if len(opponents) == 1 else ""
        self.models = [row["model"] for row in self._ranked]
        # The rows then have percentages, and the measures do not.
        self._is_share = any(row.get("is_percentage") for row in rows)
        doubted = {row["model"] for row in rows if "objection" in row}
        self._has_best = has_best and doubted.isdisjoint(self.models[:1])
        self.measures = {m: one for m, one in measures.items() if has_best and m not in doubted}
        """Of the models that may be tested."""
        self.leads: Leads = {}
        """By the model that stands higher, and the lower."""
        with suppress(InputError):
            self.leads = leads_in_order(self.measures, self.models)

    def conclusion(self) -> str:
        if not self._ranked:
            return "No case was scored, so there is no figure."
        best, *rest = self._ranked
        name = best["metric"].replace("_", " ") + self._against
        figure = best["text"] + (f" ({best['interval']})" if best["low"] is not None else "")
        if not rest:
            metric = best["metric"].replace("_", " ")
            return f"The {metric} of {best['model']}{self._against} is {figure}."
        if not self._has_best:
            return f"No model can be called better or worse in {name}."
        if doubt := self._uneven(best, self._of_leader()):
            return doubt
        if tied := [row["model"] for row in rest if abs(row["value"] - best["value"]) < 1e-9]:
            names = joined([best["model"], *tied], most=8)
            return f"{names} share the highest {name}, {best['text']}."
        return self._with_lead(f"{best['model']} has the highest {name}, {figure}")

    def _with_lead(self, sentence: str) -> str:
        own, rest, second = self._of_leader(), self.models[1:], self.models[1]
        if second not in own:
            return f"{sentence}."
        if own[second].side and not lead(own[second]):
            return f"{sentence}, but its lead over {second} depends on the cases with no score."
        level = [model for model, test in own.items() if not lead(test)]
        if level and level != [second]:
            others = joined(level, "or")
            if len(level) > _MOST_IN_HEADLINE:
                others = (
                    f"{len(level) if len(level) < len(rest) else 'any'} of the {len(rest)} others"
                )
            return f"{sentence}, but cannot be told apart from {others}."
        chance = chance_of(own[second])
        if level:
            return f"{sentence}, but cannot be told apart from {second} ({chance})."
        return f"{sentence}, and its lead over {second} is real ({chance})."

    def remarks(self) -> Iterator[str]:
        """The models that are level with the first, where the conclusion does not name them all."""
        own = self._of_leader()
        if not own or self._uneven(self._ranked[0], own):
            return
        level = [model for model, test in own.items() if not lead(test)]
        top = self._ranked[0]["value"]
        tied = [row["model"] for row in self._ranked[1:] if abs(row["value"] - top) < 1e-9]
        if len(level) > _MOST_IN_HEADLINE or (tied and level and level != tied):
            yield f"{self.models[0]} cannot be told apart from {joined(level, 'or')}."

    def sentences(self) -> list[str]:
        ahead: dict[str, list[str]] = {}
        for pair, test in self.leads.items():
            if side := lead(test):
                winner, loser = pair[::side]
                ahead.setdefault(winner, []).append(loser)
        real, tests = sum(map(len, ahead.values())), len(self.leads)
        return [
            f"{real} of the {tests} differences can be shown. Each p allows for that many tests, "
            "and the intervals do not. Where the two disagree, go by p.",
            *(f"{model} is above {listed(others, 12)}." for model, others in ahead.items()),
        ]

    def table(self) -> Table:
        metric = self._ranked[0]["metric"]
        kind = {"metric": metric, "is_share": self._is_share}
        shown = with_texts([kind | vars(test.difference.estimate) for test in self.leads.values()])
        rows = [
            [" - ".join(pair), row["text"], row["interval"], _p_text(test)]
            for (pair, test), row in zip(self.leads.items(), shown, strict=True)
        ]
        return Table("", ["models", "difference", "95% interval", "p"], rows)

    def _of_leader(self) -> dict[str, PairedTest]:
        return {low: test for (high, low), test in self.leads.items() if high == self.models[0]}

    def _uneven(self, best: Row, own: dict[str, PairedTest]) -> str | None:
        """A warning if the leader may be first only because it lacks some questions."""
        name, cases = best["metric"].replace("_", " "), [row["n"] for row in self._ranked]
        gaps = {model: test.difference.estimate.value or 0 for model, test in own.items()}
        if gaps and gaps[model := min(gaps, key=gaps.__getitem__)] < -1e-9:
            verdict = "is above" if own[model].side else "is above, within chance,"
            return (
                f"The figures cover different questions. On the {own[model].difference.cases:,} "
                f"cases that both have, {model} {verdict} {best['model']} in {name}, by "
                f"{-gaps[model] * (100 if self._is_share else 1):.3g}."
            )
        if not own and best["n"] < max(cases) and (best["failed"] or best["missing"]):
            return f"The figures cover different questions, so they show no highest {name}."
        return None


def joined(names: Sequence[str], word: str = "and", most: int = 1_000) -> str:
    if len(names) > most or not names[1:]:
        return listed(names, most)
    return f"{listed(names[:-1], most)} {word} {names[-1]}"


def chance_of(test: PairedTest) -> str:
    return f"p {'= ' * (test.p >= 0.001)}{_p_text(test)}"


def _p_text(test: PairedTest) -> str:
    """A real lead's p is never rounded up to the threshold."""
    return "< 0.001" if test.p < 0.001 else f"{min(test.p, 0.049) if test.side else test.p:.3f}"

"""A metric by category, turn or any other group: its chart, and where a model is weak."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from judgebench.analysis.difference import paired_tests
from judgebench.errors import counted
from judgebench.hooks.aggregator import Measure
from judgebench.records.cases import Judgment
from judgebench.records.figures import Cell, Table
from judgebench.render.report.panel import Panel
from judgebench.render.report.standings import chance_of, joined
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, scored_of, with_texts
from judgebench.scoring.deciding import lead

_MOST_DRAWN = 3  # the marks of more models cannot be told apart, so they get a shaded table
_MOST_GROUPS = 40
_MOST_COLUMNS = 12
_MOST_NAMED = 5
_RADAR_GROUPS = range(6, 13)


class Groups:
    """`higher_is_better` is None where that is not known."""

    def __init__(
        self, rows: Sequence[Row], metric: str, runs: TaskRuns, higher_is_better: bool | None
    ) -> None:
        own = [row for row in rows if row["metric"] == metric and row["value"] is not None]
        overall = sorted((r for r in own if r["group"] == "all"), key=lambda r: -r["value"])
        self._models = [row["model"] for row in overall]
        grouped = [{**r, "field": r["group"].partition("=")[0]} for r in own if r["group"] != "all"]
        self._fields = by("field", grouped) if overall else {}
        self._overall, self._runs = overall, [task.run for task in runs.tasks]
        self._name = metric.replace("_", " ")
        is_criterion = any(c.name == metric for part in runs.tasks for c in part.compiled.criteria)
        self._address = partial(runs.address, criterion=metric * is_criterion)
        self._higher_is_better = higher_is_better

    def weakest(self) -> Iterator[Cell]:
        """Sentences on the weakest groups of the leaderboard's first model."""
        for field, rows in self._fields.items():
            lows = {model: self._extreme(own) for model, own in by("model", rows).items()}
            if field == "turn" or not (found := lows.get(self._models[0])):
                continue
            model, first, groups = self._models[0], found[0], {row["group"] for row in found}
            labels = [_label(row["group"]) for row in found]
            names = joined(labels, most=_MOST_NAMED)
            interval = f"{first['interval']}; " if first["low"] is not None else ""
            size = f" ({interval}{counted(first['n'], 'case')})" if len(found) == 1 else ""
            if self._higher_is_better is None:
                text = f"The {self._name} of {model} is highest in the {field} {names}"
                text += f", at {first['text']}{size}."
            else:
                text = f"The weakest {field} of {model} is {'a tie between ' * (len(found) > 1)}"
                text += f"{names}, with {self._name} {first['text']}{size}."
            others = [own for other, own in lows.items() if other != model]
            if same := sum(groups <= {row["group"] for row in own} for own in others):
                whom = f"{same} of the {len(others)} others"
                whom = "every other model" if same == len(others) else whom
                text += f" The same is true of {whom}."
            yield Cell(text, self._address(model, f"{field}=" + "\n".join(labels), sort="score"))

    def drops(self, measures: Mapping[str, Measure]) -> Iterator[Cell]:
        """With two runs, the groups that really got worse. If none did, the one that fell most."""
        sign = 1 if self._higher_is_better else -1
        pairs = dict(self._pairs(measures))
        tests = zip(pairs, paired_tests(pairs.values()), strict=True)
        gains = ((sign * (t.difference.estimate.value or 0), t, key) for key, t in tests if t)
        drops = sorted((one for one in gains if one[0] < -1e-9), key=lambda one: one[0])
        real = [one for one in drops if lead(one[1])]
        for gain, test, (old, new, group) in real[:_MOST_NAMED] or drops[:1]:
            kind = {"metric": test.minuend.metric, "is_share": self._overall[0].get("is_share")}
            [size] = with_texts([kind | {"value": -gain, "low": None, "high": None}])
            where = f"the {group.replace('=', ' ', 1)}, by {size['text']} in {self._name}"
            facts = f"{chance_of(test)}, allowing for {counted(len(test.family), 'test')}"
            text = f"{new} is worse than {old} in {where} ({facts})."
            if not real:
                doubt = "It depends on the cases with no score" if test.side else "It may be chance"
                text = f"The largest drop from {old} to {new} is in {where}. {doubt} ({facts})."
            order = "difference" if sign > 0 else "-difference"
            yield Cell(text, self._address(new, group, against=old, sort=order))
        if rest := real[_MOST_NAMED:]:
            yield Cell(f"The tests also show {counted(len(rest), 'smaller drop')}.")

    def panels(self, with_charts: bool) -> Iterator[Panel]:
        for field, rows in self._fields.items():
            groups = list(by("group", rows))
            if not 2 <= len(groups) <= _MOST_GROUPS:
                continue
            found = {(row["model"], row["group"]): row for row in rows}
            title = f"{self._name.capitalize()} by {field}"
            if not with_charts and len(self._models) == 1:
                yield Panel(title, tables=[self._with_intervals(field, rows)])
            elif len(self._models) <= _MOST_DRAWN and with_charts:
                numbers = self._table(field, groups, found, is_shaded=False)
                yield Panel(title, chart=self._chart(groups, found), numbers=numbers)
            else:
                table = self._table(field, groups, found, is_shaded=True)
                yield Panel(title, tables=[table], is_wide=len(table.columns) > 5)

    def _pairs(
        self, measures: Mapping[str, Measure]
    ) -> Iterator[tuple[tuple[str, str, str], tuple[Measure, Measure]]]:
        """A model's names in two runs and a group, with its later measure there and its earlier."""
        if len(self._runs) != 2 or self._higher_is_better is None:
            return
        before, after = (
            {row["name_in_run"]: row["model"] for row in self._overall if row.get("run") == run}
            for run in self._runs
        )
        pairs = [(before[model], after[model]) for model in before if model in after]
        if len(before) == len(after) == 1:  # as in `compare`, whatever the models are called
            pairs = list(zip(before.values(), after.values(), strict=True))
        for old, new in (pair for pair in pairs if measures.keys() >= set(pair)):
            then, now = self._by_group(measures[old]), self._by_group(measures[new])
            yield from (((old, new, g), (now[g], then[g])) for g in now if g in then)

    def _by_group(self, measure: Measure) -> dict[str, Measure]:
        """Empty for a figure that is no mean, which would be fitted hundreds of times for each."""
        fields = {
            x for x, own in self._fields.items() if 2 <= len(by("group", own)) <= _MOST_GROUPS
        }
        cases: dict[str, list[Judgment]] = {}
        for case in measure.cases if fields and not measure.statistic else ():
            for field in fields.intersection(case.groups):
                cases.setdefault(f"{field}={case.groups[field]}", []).append(case)
        return {group: replace(measure, cases=cases[group]) for group in sorted(cases)}

    def _extreme(self, rows: Sequence[Row]) -> list[Row]:
        """The worst groups. Empty if all the groups are level."""
        worst = (min if self._higher_is_better else max)(row["value"] for row in rows)
        found = [row for row in rows if abs(row["value"] - worst) < 1e-9]
        return found if len(found) < len(rows) else []

    def _chart(
        self, groups: Sequence[str], found: Mapping[tuple[str, str], Row]
    ) -> dict[str, object]:
        labels = list(map(_label, groups))
        series = [
            {"name": model}
            | {
                end: [found.get((model, group), {}).get(end) for group in groups]
                for end in ("value", "low", "high")
            }
            for model in self._models
        ]
        is_radar = len(groups) in _RADAR_GROUPS and max(map(len, labels)) <= 14
        is_radar = is_radar and all(row["value"] >= 0 for row in found.values())
        return {"kind": "radar" if is_radar else "dots", "labels": labels, "series": series}

    def _with_intervals(self, field: str, rows: Sequence[Row]) -> Table:
        cells = (Cell(row["text"], self._address(row["model"], row["group"])) for row in rows)
        lines = [
            [_label(row["group"]), cell, row["interval"], scored_of(row)]
            for row, cell in zip(rows, cells, strict=True)
        ]
        return Table("", [field, self._name, "95% interval", "scored"], lines)

    def _table(
        self,
        field: str,
        groups: Sequence[str],
        found: Mapping[tuple[str, str], Row],
        is_shaded: bool,
    ) -> Table:
        values = [row["value"] for row in found.values()]
        middle, reach = (max(values) + min(values)) / 2, (max(values) - min(values)) / 2 or 1
        sign = 1 if self._higher_is_better else -1

        def cell(model: str, group: str) -> Cell | str:
            if not (row := found.get((model, group))):
                return "-"
            shade = sign * (row["value"] - middle) / reach if is_shaded else None
            return Cell(row["text"], self._address(model, group), shade)

        if is_shaded and len(groups) <= max(_MOST_COLUMNS, len(self._models)):
            lines = [[model, *(cell(model, g) for g in groups)] for model in self._models]
            return Table("", ["model", *map(_label, groups)], lines)
        lines = [[_label(g), *(cell(model, g) for model in self._models)] for g in groups]
        return Table("", [field, *self._models], lines)


def _label(group: str) -> str:
    return group.partition("=")[2]

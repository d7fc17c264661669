"""A metric by category, turn or any other group: its chart, and where a model is weakest."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from judgebench.errors import counted, listed
from judgebench.records.figures import Cell, Table
from judgebench.render.report.panel import Panel
from judgebench.render.report.task_runs import TaskRuns
from judgebench.render.sheets import Row, by, scored_of

_MOST_DRAWN = 3  # the marks of more models cannot be told apart, so they get a shaded table
_MOST_GROUPS = 40
_MOST_COLUMNS = 12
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
            names = listed((_label(row["group"]) for row in found), 3, " and ")
            interval = f"{first['interval']}; " if first["low"] is not None else ""
            size = f" ({interval}{counted(first['n'], 'case')})" if len(found) == 1 else ""
            if self._higher_is_better is None:
                text = f"The {self._name} of {model} is highest in the {field} {names}"
                text += f", at {first['text']}{size}."
            else:
                text = f"The weakest {field} of {model} is {names}, with {self._name} "
                text += f"{first['text']}{size}."
            others = [own for other, own in lows.items() if other != model]
            if same := sum(any(row["group"] in groups for row in own) for own in others):
                whom = f"{same} of the {len(others)} others"
                whom = "every other model" if same == len(others) else whom
                text += f" The same is true of {whom}."
            yield Cell(text, self._address(model, first["group"], sort="score"))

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

"""One block under a leaderboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.records.figures import Cell, Table


@dataclass
class Panel:
    title: str
    sentences: Sequence[str] = ()
    chart: Mapping[str, Any] | None = None
    """What web/charts.js draws."""
    tables: Sequence[Table] = ()
    numbers: Table | None = None
    """Folded away: what the chart or the sentences rest on."""
    is_wide: bool = False
    links: Sequence[Cell] = ()
    is_long: bool = False
    """Its tables scroll by themselves."""

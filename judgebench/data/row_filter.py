"""`--where`: an expression on the columns of a question's row and of its answer's."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from judgebench.data.kept_columns import without_secrets
from judgebench.errors import InputError, listed, suggest
from judgebench.records.cells import DECIMAL_COMMA
from judgebench.records.rows import column_name, find_column, is_empty
from judgebench.task.expression_values import Cell, with_plain_backslashes
from judgebench.task.sandbox import Sandbox
from judgebench.task.usage import usage_of_expression

Cells = dict[str, Any]
"""Of the columns that the expression names, those that one row has."""

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ZONED = re.compile(r"[0-9-]{10}[T ][0-9:.]+(Z|[-+][0-9:]+)")


def _in_order(compare: Callable[[Cell, Any], bool]) -> Callable[[Cell, Any], bool]:
    """As texts, only dates that start with their year are in the order of time."""

    def compared(cell: Cell, other: Any) -> bool:
        if not (isinstance(other, str) and (_DATE.match(cell) or _DATE.match(other))):
            return compare(cell, other)
        if not (_DATE.match(cell) and _DATE.match(other)):
            raise ValueError("to be compared, both dates must be written like 2026-03-31")
        if _ZONED.fullmatch(other):
            if not _ZONED.fullmatch(cell):
                raise ValueError("the cell has no time zone, so leave the zone out of the filter")
            return compare(Cell(_in_utc(cell)), _in_utc(other))
        ours, theirs = (str(one).replace(" ", "T", 1) for one in (cell, other))
        size = min(len(ours), len(theirs))  # so that `<=` a day keeps all of that day
        return compare(Cell(ours[:size]), theirs[:size])

    return compared


def _in_utc(time: str) -> str:
    return datetime.fromisoformat(time).astimezone(UTC).isoformat(timespec="microseconds")


class _Text(Cell):
    __lt__, __le__ = _in_order(Cell.__lt__), _in_order(Cell.__le__)
    __gt__, __ge__ = _in_order(Cell.__gt__), _in_order(Cell.__ge__)

    __hash__ = Cell.__hash__

    def __eq__(self, other: object) -> bool:
        """A time equals its day."""
        is_day = isinstance(other, str) and _DAY.fullmatch(other) and self[10:11] in ("T", " ")
        return str(self)[:10] == other if is_day else super().__eq__(other)

    @property
    def typed(self) -> Any:
        return float(self.replace(",", ".")) if DECIMAL_COMMA.fullmatch(self) else super().typed


class _Empty(_Text):
    """A cell that is empty or absent. It is false, and neither below nor above anything."""

    def __eq__(self, other: object) -> bool:
        return other is self or is_empty(other)

    def __lt__(self, _: object) -> bool:
        return False

    def __contains__(self, _: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__
    __hash__ = str.__hash__


_EMPTY = _Empty()


class RowFilter(Sandbox):
    """It notes which names it found, since a misspelt one looks like an empty cell in every row."""

    intercepted_binops = Sandbox.intercepted_binops | {"-", "/", "//"}

    def __init__(self, text: str, functions: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__(lambda _: None)
        self.written, self._functions, text = text, functions, with_plain_backslashes(text)
        self.tests |= dict.fromkeys(("none", "None", "undefined"), is_empty)
        self.tests["defined"] = lambda value: not is_empty(value)
        self.filters["default"] = lambda value, other="", *_: other if is_empty(value) else value
        try:
            tree = self.parse(f"{{% set value = {text} %}}")
        except TemplateSyntaxError:
            raise InputError(
                f"--where {text} is not a valid expression. Write one such as "
                "\"category == 'math' and latency < 2\"."
            ) from None
        if any(_has_a_lone_value(one.node) for one in tree.find_all(nodes.Assign)):
            raise InputError(
                f"--where {self.written} has a value that is compared with nothing. For one of "
                "several values, write: name in ['a', 'b']"
            )
        self._evaluate = self.expression(text, "--where", "it")
        self.names = usage_of_expression(text).columns - functions.keys()
        self.names |= usage_of_expression(text).variables & {"id"}
        self._found, self._columns = set[str](), set[str]()
        self._keys: dict[str, set[str] | None] = {}
        """For each key that was looked for inside a cell and never found, the keys beside it."""

    def cells(self, row: Mapping[str, Any]) -> Cells:
        self._columns.update(row)
        cells = {name: cell for name in self.names for cell in _cell_in(row, name)}
        self._found.update(cells)
        return cells

    def keeps(self, cells: Cells, place: str) -> bool:
        values = {name: _value(cells.get(name)) for name in self.names}
        try:
            result = self._evaluate({**self._functions, **values, "fields": values})
        except Exception as error:
            shown = listed(f"{k} is {v!r:.40}" for k, v in sorted(without_secrets(cells).items()))
            raise InputError(f"{place}: --where fails where {shown}: {error}.") from None
        return bool(result)

    def check_names(self) -> None:
        """Once all the rows have been seen."""
        for name in sorted(self.names - self._found):
            raise InputError(
                f"--where: no row has the column {name!r}. "
                f"{suggest(name, map(column_name, self._columns))} A text needs quotes."
            )
        for key, others in self._keys.items():
            if others is not None:
                raise InputError(f"--where: no cell has the key {key!r}. {suggest(key, others)}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        inner = obj.typed if isinstance(obj, Cell) else obj
        if isinstance(inner, Mapping) and (attribute in inner or not hasattr(inner, attribute)):
            return self.getitem(inner, attribute)
        if obj is _EMPTY and attribute == "get":
            return {}.get
        if obj is _EMPTY and not hasattr(str, attribute):
            return _EMPTY
        return super().getattr(inner if isinstance(inner, Mapping | list) else obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        inner = obj.typed if isinstance(obj, Cell) else obj
        if isinstance(inner, Mapping):
            found = _cell_in(inner, key := str(argument))
            if found or (others := self._keys.setdefault(key, set())) is None:
                self._keys[key] = None
            elif len(others) < 100:
                others.update(map(str, inner))
            return _value(next(iter(found), None))
        try:
            return _value(inner[argument]) if isinstance(inner, list) else obj[argument]
        except (IndexError, TypeError):
            if is_empty(obj) or isinstance(argument, int):
                return _EMPTY
            raise

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if left is _EMPTY or right is _EMPTY:
            return _EMPTY
        left, right = (one.typed if isinstance(one, Cell) else one for one in (left, right))
        return super().call_binop(context, operator, left, right)


def _has_a_lone_value(node: nodes.Node) -> bool:
    """As in `id == 1 or 2`, which every row passes."""
    if isinstance(node, nodes.And | nodes.Or | nodes.Not):
        return any(map(_has_a_lone_value, node.iter_child_nodes()))
    return isinstance(node, nodes.Const) and not isinstance(node.value, bool)


def _cell_in(row: Mapping[str, Any], name: str) -> list[Any]:
    """A list of one, or of none. Flat columns such as `metadata.env` count as nested."""
    if (column := find_column(map(str, row), name)) is not None:
        return [row.get(column)]
    start = f"{name}."
    inner = {k.removeprefix(start): v for k, v in row.items() if str(k).startswith(start)}
    return [inner] if inner else []


def _value(cell: Any) -> Any:
    if is_empty(cell):
        return _EMPTY
    if isinstance(cell, date):
        return _Text(cell.isoformat())
    # So that `user_id != '7'` is false of the number 7.
    return _Text(cell) if isinstance(cell, str) or type(cell) is int else cell

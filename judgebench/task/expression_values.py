"""Values that compare as the writer of an expression means. Plain ones would silently differ."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from judgebench.errors import InputError, suggest
from judgebench.records.cells import from_cell
from judgebench.records.rubrics import Class

_ESCAPE = re.compile(r"""(\\[\\'"nrtux])|\\""")


def with_plain_backslashes(expression: str) -> str:
    """All but the usual escapes stand for themselves, so that a pattern can have \\b or \\1."""
    return _ESCAPE.sub(lambda found: found[1] or r"\\", expression)


class _Comparable(str):
    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return str.__hash__(self)

    def __deepcopy__(self, _: object) -> str:
        return self


def _as_typed(compare: Callable[[Any, Any], Any]) -> Callable[["Cell", Any], bool]:
    def compared(cell: "Cell", other: Any) -> bool:
        if not isinstance(other, str):
            return bool(compare(cell.typed, other))
        typed = cell.typed, Cell(other).typed
        # As texts, 100 is below 9. But an id 007 is not 7, so equality goes by the texts.
        if compare is not operator.eq and all(isinstance(one, int | float) for one in typed):
            return bool(compare(*typed))
        return bool(compare(str(cell), str(other)))

    return compared


class Cell(_Comparable):
    """A column's text. Beside a number, a truth value or a list, it is the one that it spells.

    A CSV file has only texts, so `priority != 1` would otherwise always be true.
    """

    __eq__ = _as_typed(operator.eq)
    __lt__, __le__ = _as_typed(operator.lt), _as_typed(operator.le)
    __gt__, __ge__ = _as_typed(operator.gt), _as_typed(operator.ge)

    @property
    def typed(self) -> Any:
        text = str(self)
        for number in (int, float):  # a float would round a long id
            with suppress(ValueError):
                if re.search(r"\d", text):  # Nan is a name
                    return number(text)
        return {"true": True, "false": False}.get(text.strip().lower(), from_cell(text))

    def __hash__(self) -> int:
        """A set finds by the hash alone, so `cell not in {1, 2}` would be true of a 1."""
        if isinstance(self.typed, int | float):
            raise TypeError(
                f"the cell {str(self)!r} may be a text or a number. To use it with a set or a "
                "dict, put it in str() or int()"
            )
        return str.__hash__(self)

    def __bool__(self) -> bool:
        return bool(self.typed)

    def __contains__(self, part: Any) -> bool:
        return part in (self.typed if isinstance(self.typed, list) else str(self))


class Choice(_Comparable):
    """An answer's class. It equals each class above it too. Any other name is a mistake."""

    classes: Sequence[Class]

    def __new__(cls, path: str, classes: Sequence[Class]) -> "Choice":
        made = super().__new__(cls, path)
        made.classes = classes
        return made

    def __eq__(self, other: object) -> bool:
        if named := [one for one in self.classes if one.is_called(str(other))]:
            return named[0].covers(str(self))
        hint = suggest(str(other), (one.name for one in self.classes))
        raise InputError(f"the task gives a class, and has none named {other!r}. {hint}")

    __hash__ = _Comparable.__hash__


class Scores(dict[str, float]):
    """By criterion."""

    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f"the task has no criterion {name!r}. {suggest(name, self)}")


class References(list[str]):
    """A text equals them if it is one of them."""

    def __eq__(self, other: object) -> bool:
        return other in self if isinstance(other, str) else list(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None

"""Find the rows of a JSON file that is one object."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from judgebench.records.rows import NAMES, Row

IsRow = Callable[[Mapping[str, Any]], bool]


def unnested(rows: Iterator[Row], is_row: IsRow) -> Iterator[Row]:
    start = list(islice(rows, 2))
    if len(start) == 1 and (found := _rows_inside(start[0].data, is_row)):
        place, inner = found
        origin = f"{start[0].origin} ({place})"
        return (Row(data, origin, number) for number, data in enumerate(inner, 1))
    return chain(start, rows)


def _rows_inside(whole: dict[str, Any], is_row: IsRow) -> tuple[str, list[dict[str, Any]]] | None:
    values = list(whole.values())
    if values and all(isinstance(value, dict) for value in values):
        if not is_row(whole) and is_row(values[0]):
            return "entry", [{"id": key, **value} for key, value in whole.items()]
        # pandas saves a table by column, with the rows' numbers as keys.
        numbers = list(values[0])
        if numbers and all(map(str.isdigit, numbers)) and all(list(v) == numbers for v in values):
            return "row", [{name: whole[name][n] for name in whole} for n in numbers]
    if _is_text_by_id(whole) and not is_row(whole):
        return "entry", [{"id": key, "text": value} for key, value in whole.items()]
    if _is_by_column(whole):
        return "row", [dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True)]
    lists = _lists_of_rows(whole, is_row) or [
        (f"{key}.{name}", rows)
        for key, inner in whole.items()
        if isinstance(inner, dict)
        for name, rows in _lists_of_rows(inner, is_row)
    ]
    return lists[0] if len(lists) == 1 and not is_row(whole) else None


def _lists_of_rows(
    holder: Mapping[str, Any], is_row: IsRow
) -> list[tuple[str, list[dict[str, Any]]]]:
    return [
        (key, value)
        for key, value in holder.items()
        if isinstance(value, list) and value and all(isinstance(one, dict) for one in value)
        if is_row(value[0])
    ]


def _is_text_by_id(whole: Mapping[str, Any]) -> bool:
    """Ids have digits, which tells them from the columns of a file's only row."""
    are_texts = not any(isinstance(value, dict | list) for value in whole.values())
    return are_texts and 2 * sum(any(map(str.isdigit, key)) for key in whole) > len(whole)


def _is_by_column(whole: Mapping[str, Any]) -> bool:
    """Whether each list is a column. With only questions and answers, the lists are turns."""
    if not all(isinstance(value, list) and value for value in whole.values()):
        return False
    once_a_row = {*NAMES["id"], "category", "ground_truth", "user_input"}
    is_nested = any(isinstance(value[0], list) for value in whole.values())
    return len(set(map(len, whole.values()))) == 1 and (
        is_nested or bool(once_a_row & whole.keys())
    )

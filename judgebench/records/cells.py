"""Read back a number, a list or an object that was saved as the text of a table's cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from math import isfinite
from typing import Any

_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\\n]++|\\.)*+{quote}" for quote in "'\"")
_ELEMENT_END = re.compile(rf"({_QUOTED}|\}})(\s+(?=['\"{{]))?")
_NESTED_ARRAY = re.compile(rf"({_QUOTED})|\barray(?=\()|,\s*dtype=\w+(?=\))")
_START = re.compile(r"""\s*(\[\s*['"{\[\]]|\{\s*['"])""")
DECIMAL_COMMA = re.compile(r"-?(0,[0-9]+|[0-9]+,(?![0-9]{3}$)[0-9]+)")  # 1,500 may be either


def as_number(value: Any) -> float | None:
    """None unless it is a finite number, or a text that can be read as only one."""
    if isinstance(value, str):
        with suppress(ValueError):
            text = value.strip()
            value = float(text.replace(",", ".") if DECIMAL_COMMA.fullmatch(text) else text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    with suppress(OverflowError):
        return value if isfinite(value) else None
    return None


def from_cell(value: Any) -> Any:
    """Written as JSON, or as Python or NumPy prints it. Anything else is returned as it is."""
    if not isinstance(value, str) or not _START.match(value):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy puts no commas between elements, and Python would join such texts into one.
        with_commas = _ELEMENT_END.sub(_with_comma, _NESTED_ARRAY.sub(r"\1", value))
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(with_commas.strip())))
    return value


def _with_comma(found: re.Match[str]) -> str:
    return found[1] + (", " if found[2] else "")

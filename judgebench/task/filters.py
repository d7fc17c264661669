"""What templates can use beside Jinja's own filters. docs/task-file.md lists it."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError

from judgebench.records.cells import from_cell
from judgebench.records.rows import is_empty

_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_CHAT_MESSAGE = re.compile(r"<\|im_start\|>(\w+)\n(.*?)<\|im_end\|>", re.S)

_HOLD_TOOLS = (
    *("tools", "function", "custom", "toolSpec"),
    *("function_declarations", "functionDeclarations"),
)
_SCHEMAS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parameters_json_schema", "parametersJsonSchema"),
)


class Unmet(Exception):
    """A template's `require` found the data lacking."""


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return {key: defined(inner) for key, inner in value.items()}
    return value


def require(condition: object, problem: str) -> str:
    if not condition:
        raise Unmet(problem)
    return ""


def _fill(template: str, **values: Any) -> str:
    """Fill the `{name}` fields of somebody else's prompt, as `str.format` would."""

    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        value = values.get(found[1], StrictUndefined(name=found[1]))
        if value is None:
            raise UndefinedError(f"there is no value for {found[0]}")
        return str(value)  # an undefined value raises here

    return _FORMAT_FIELD.sub(replacement, defined(template))


def _substitute(text: str, values: Mapping[str, Any], marker: str = "KEY") -> str:
    """Replace each key, written as `marker` shows, in one pass: no value is searched in turn."""
    marked = {marker.replace("KEY", str(key)): str(value) for key, value in values.items()}
    pattern = "|".join(map(re.escape, sorted(marked, key=len, reverse=True)))
    return re.sub(pattern, lambda found: marked[found[0]], defined(text)) if marked else text


def _message(chat: str, role: str) -> str:
    """One message of a prompt that is written in ChatML."""
    found = dict(_CHAT_MESSAGE.findall(defined(chat)))
    if role not in found:
        raise UndefinedError(f"the prompt has no {role} message")
    return str(found[role].strip())


def _yes_or_no(value: Any, yes: str, no: str) -> Any:
    """Anything else is left as it is, for the reader of the label to accept or refuse."""
    word = str(defined(value)).strip().lower()
    if word in ("yes", "y", "true", "1", "1.0"):
        return yes
    return no if word in ("no", "n", "false", "0", "0.0") else None if word == "nan" else value


def _as_list(value: Any) -> Any:
    """A table's cell holds a list as text."""
    value = from_cell(value)
    return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] == "[" else value


def _tool_definitions(value: Any) -> list[str]:
    """One line of JSON for each tool, whichever provider's layout it has."""
    value = from_cell(value)
    if isinstance(value, list | tuple):
        return [line for one in value for line in _tool_definitions(one)]
    if not isinstance(value, dict):
        return [] if is_empty(value) or not value else [json.dumps(value, ensure_ascii=False)]
    tool = _without_nulls(value)
    if inner := [tool[key] for key in _HOLD_TOOLS if isinstance(tool.get(key), dict | list)]:
        # Gemini lists its own tools beside the functions.
        own = [{key: one} for key, one in tool.items() if one == {}]
        return _tool_definitions([*inner, *own])
    if name := tool.get("name") or tool.get("type"):  # its other keys may hold a server's key
        schema = next(filter(None, map(tool.get, _SCHEMAS)), None)
        schema = schema.get("json", schema) if isinstance(schema, dict) else schema
        tool = {"name": name, "description": tool.get("description"), "parameters": schema}
    return [json.dumps(_without_nulls(tool), ensure_ascii=False, default=str)] if tool else []


def _without_nulls(value: Any) -> Any:
    """SDKs and Parquet write every key that is not used."""
    if isinstance(value, dict):
        return {key: _without_nulls(one) for key, one in value.items() if one is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


FILTERS: dict[str, Callable[..., Any]] = {
    "fill": _fill,
    "formatted": lambda row, template: _fill(template, **row),
    "substitute": _substitute,
    "message": _message,
    "yes_or_no": _yes_or_no,
    "as_list": _as_list,
    "tool_definitions": _tool_definitions,
}

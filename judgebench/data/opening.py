"""Take a row's messages out of the objects and JSON texts that hold them."""

import re
from collections.abc import Mapping
from typing import Any

from judgebench.data import api_objects
from judgebench.data.chats import are_objects, has_a_user, is_chat, is_parts
from judgebench.data.columns import Columns, Found
from judgebench.data.paths import at
from judgebench.errors import InputError, one_line
from judgebench.records.cells import from_cell
from judgebench.records.rows import Row, find_column, is_empty
from judgebench.records.secrets import without_own_keys

_TABLE = re.compile(r"\.(csv|tsv|txt|xlsx)(\.gz)?$|^<DataFrame ", re.I)
_PRINTED = re.compile(
    r"(ChatCompletion|Response|Message|ModelResponse)\(id=['\"]|AIMessage\(content="
    r"|content=(['\"]).*\2 additional_kwargs=\{"
)
_TOOL_COLUMNS = ("tools", "tool_definitions", "functions", "toolConfig")
_ERROR_COLUMNS = ("error", "error_message", "error_msg", "error_str", "errors", "exception")
_NO_ERROR = ("none", "null", "false", "0", "0.0", "[]", "{}")


def open_request(row: Row, found: Found, columns: Columns) -> None:
    """Like `open_response`, it changes `found`."""
    values, paths = found.values, found.paths
    if columns.is_named("tools") and find_column(row.data, *_TOOL_COLUMNS):
        _add_settings(row.data, "", found, columns, only="tools")
    if "messages" not in values and is_plain(values.get("question")):
        return
    is_unsaid = values.keys().isdisjoint(("question", "messages"))
    if is_unsaid and "question" not in columns.turned_off and (column := request_column(row.data)):
        values["question"], paths["question"] = row.data[column], column
        _add_settings(row.data, "", found, columns)
    for name in ("messages", "question"):
        held = from_cell(values.get(name))
        if isinstance(held, list) and len(held) == 1 and is_chat(held[0]):  # LangChain's batch
            held = held[0]
        if messages := held if is_chat(held) else api_objects.messages_of(held):
            found.is_packed |= isinstance(values[name], str)
            values[name] = messages
            _add_settings(held, paths[name], found, columns)
        elif name == "question" and in_a_table(row) and _are_typed_parts(held):
            values[name], found.is_packed = held, True


def open_response(row: Row, found: Found, columns: Columns, may_be_packed: bool) -> None:
    """`may_be_packed` is for rows whose writer is not known, and so may have written JSON texts."""
    values, paths = found.values, found.paths
    if "answer" in values:
        held = values["answer"]
    elif columns.has_answers and "answer" not in columns.mapped and (path := reply_path(row.data)):
        held, paths["answer"] = row.data, path
    else:
        return
    if is_empty(held) or held == {}:
        errors = map(row.get, _ERROR_COLUMNS) if columns.section == "answers" else ()
        error = next((e for e in errors if not is_empty(e) and str(e).lower() not in _NO_ERROR), "")
        found.missing = why_failed(error) if error or held == {} else ""
        return
    if isinstance(held, str):
        if may_be_packed and _PRINTED.match(held) and "answer_text" not in columns.forms:
            raise InputError(
                f"{row.where}: {paths['answer']!r} holds a response as Python prints it. Log its "
                "text, or its model_dump(). If the model wrote that, add "
                f"--set {columns.setting}.answer_text={paths['answer']}"
            )
        if is_plain(held) or not _is_packed(row, found, columns, may_be_packed):
            return
        held = values["answer"] = from_cell(held)
    if replies := api_objects.replies_of(_as_response(held)):
        values["answer"], *found.other_answers = replies
        _add_settings(held, "" if held is row.data else paths["answer"], found, columns)
        found.missing = "" if any(replies) else why_failed(api_objects.failure_of(held))


def request_column(data: Mapping[str, Any]) -> str | None:
    """The column of a request that has none of the usual names."""
    column = find_column(data, *api_objects.REQUEST_COLUMNS)
    held = from_cell(data[column]) if column else None
    return column if is_chat(held) or api_objects.messages_of(held) else None


def reply_path(data: Mapping[str, Any]) -> str | None:
    """Where the reply is, in a row that is itself a provider's response."""
    if "choices" not in data and "candidates" not in data:
        return None
    paths = ("choices.0.message", "candidates.0.content")
    return next((path for path in paths if isinstance(at(data, path), dict)), None)


def why_failed(error: Any) -> str:
    said = (error.get("message") or error) if isinstance(error, dict) else error
    line = one_line(without_own_keys(str(said)).strip().partition("\n")[0])[:200].rstrip(".")
    return f"it failed with: {line}" if said else "it has no reply"


def is_plain(value: object) -> bool:
    """Whether it is a text, and not a list that was saved in a cell."""
    return type(value) is str and not value.lstrip().startswith(("[", "{"))


def in_a_table(row: Row) -> bool:
    return bool(_TABLE.search(row.origin))


def _is_packed(row: Row, found: Found, columns: Columns, may_be_packed: bool) -> bool:
    """Whether the answer is messages that the log wrote as JSON, and not the model's own JSON."""
    if forms := columns.forms & {"answer_text", "answer_json"}:
        return "answer_json" in forms
    held = from_cell(found.values["answer"])
    if not (is_chat(held) or _are_typed_parts(held) or _is_response(held)):
        return False
    if found.is_packed:  # the question was written so too
        return may_be_packed or in_a_table(row)
    if "question" in found.values and has_a_user(held):  # it was asked to write a chat
        return False
    if in_a_table(row) and is_chat(held):
        return True
    if may_be_packed:
        column, flag = found.paths["answer"], f"--set {columns.setting}"
        raise InputError(
            f"{row.where}: {column!r} is a text that holds a message as JSON. If the model wrote "
            f"that JSON, add {flag}.answer_text={column}\nIf your log did, add "
            f"{flag}.answer_json={column}"
        )
    return False


def _is_response(value: Any) -> bool:
    """Stricter than for an object, since a model may write JSON with a `role` or an `error`."""
    if (replies := api_objects.replies_of(value)) == [[value]]:
        return not has_a_user([value]) and bool(value.keys() & {"content", "parts", "tool_calls"})
    return replies is not None and (any(replies) or bool(at(value, "error.message", "object")))


def _as_response(held: Any) -> Any:
    """A log may keep only the choices of a response, or a message without its role."""
    if are_objects(held) and all("finish_reason" in one and "message" in one for one in held):
        return {"choices": held}
    if not isinstance(held, dict) or "role" in held:
        return held
    if isinstance(batch := held.get("generations"), list) and len(batch) == 1:  # LangChain's
        return {"choices": batch[0]}
    return held | {"role": "assistant"} if is_parts(at(held, "content", "parts")) else held


def _are_typed_parts(value: Any) -> bool:
    return is_parts(value) and all("type" in part for part in value)


def _add_settings(holder: Any, path: str, found: Found, columns: Columns, only: str = "") -> None:
    """The tools' definitions are long, so they are kept only for a task that uses them."""
    names = [only] if only else ["system_prompt", *["tools"] * columns.is_named("tools")]
    for name, own in api_objects.setting_paths(holder).items() if isinstance(holder, dict) else ():
        if name in names and name not in found.values and name not in columns.turned_off:
            found.values[name], found.paths[name] = at(holder, own), f"{path}.{own}".lstrip(".")

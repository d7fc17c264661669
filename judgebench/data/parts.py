"""Say what each part of a message is. Providers spell the same few kinds in many ways."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

_KINDS = {
    "text": r"(input_|output_|summary_)?text|refusal|search_result|(guard|citations)_content",
    "thinking": r"(redacted_)?thinking|([\w.]+_)?reasoning(_content|_text)?",
    "call": r"\w*tool_use|\w+_call|executable_code|tool_invocation|dynamic_tool",
    "result": r"\w*(tool|_call|function|code_execution)_(result|response|output|return)",
    "media": r"(input_|output_)?(image|audio|video|file|inline)(_url|_data)?|document|blob|uri",
    # These steer the provider or the page, and nobody said them.
    "mark": r"cache_point|step_start|source(_url|_document)?|mcp_list_tools|thought_signature",
}
_OPAQUE = re.compile(r"(data:[\w/+.-]+;base64,)?[\w+/=-]{200,}", re.A)
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


class Part(NamedTuple):
    kind: str
    """One of `_KINDS`, or empty if it is not known."""
    name: str
    """What its file calls it."""
    body: Any


def part_of(given: Any) -> Part:
    """A part has a `type`, or else its content is under a key that names the type."""
    if not isinstance(given, dict):
        return Part("text", "text", as_text(given))
    if given.get("thought") is True:
        return Part("thinking", "thought", given)
    if name := first(given, ("type", "block_type")):
        is_call = "toolCallId" in given and str(name).startswith("tool-")  # named after its tool
        return Part(_kind(str(name)) or ("call" if is_call else ""), str(name), given)
    keys = [str(key) for key, value in given.items() if value is not None]
    # A full dump can have an empty text, or a signature, beside the real content.
    for key in sorted(keys, key=lambda key: (_kind(key) == "mark", given[key] == "")):
        if kind := _kind(key):
            return Part(kind, key, given[key] if isinstance(given[key], dict) else given)
    return Part("", keys[0], given) if keys else Part("mark", "", given)


def is_only_a_part(given: Any) -> bool:
    """Whether it is surely a part. Data may have a key `text` or `file` among its others."""
    if not isinstance(given, dict) or not (part := part_of(given)).kind:
        return False
    return part.name == given.get("type") or sum(v is not None for v in given.values()) == 1


@lru_cache(256)
def _kind(name: str) -> str:
    plain = in_snake_case(name)
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, plain)), "")


def in_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def first(given: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Parquet and `datasets` give every message every key, with None where it had none."""
    return next((given[key] for key in keys if given.get(key) is not None), None)


def filled(given: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    """Those of the keys that hold something. A log may write an empty value beside the real one."""
    return [k for k in keys if (v := given.get(k)) not in (None, "", [], {}) and v == v]


def as_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def without_bytes(value: Any, key: str = "") -> Any:
    """Leave out the encoded files and encrypted pages in a tool's result. No judge reads them."""
    if isinstance(value, dict):
        return {name: without_bytes(inner, str(name)) for name, inner in value.items()}
    if isinstance(value, list):
        return [without_bytes(inner, key) for inner in value]
    is_encoded = key in ("data", "bytes", "url", "image", "image_url", "blob", "base64")
    if key.startswith("encrypted_") or (is_encoded and _OPAQUE.fullmatch(str(value))):
        return "(not shown)"
    return value


def unescaped(text: str) -> str:
    """JSON with its letters written out, so that the judge reads 雪 and not an escape."""

    def written(found: re.Match[str]) -> str:
        letters: str = json.loads(f'"{found[0]}"')
        return letters if letters != "\\" and letters.isprintable() else found[0]

    if "\\u" in text:
        with suppress(ValueError, RecursionError):
            json.loads(text)  # in any other text, a backslash is itself
            return _ESCAPES.sub(written, text)
    return text

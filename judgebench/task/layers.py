"""Lay one task document over another: `include`, the variants and `--set`."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from judgebench.errors import InputError
from judgebench.task.yaml_file import Document, FieldPath, field_paths

VARIANTS = ("sample", "full", "upstream", "embedded", "reward_model", "among_samples")
_FOR_ANY_REWARD_MODEL = {
    "prompt": {"let": None, "system": None, "user": "", "image": False, "reply": "{{ answer }}"},
    "parser": {"name": "number"},
    "scale": None,
    "note": "A reward model sees only the conversation: no instructions, reference or context.",
}
_DEFAULT_COMPONENTS = {"protocol": "single", "parser": "rating", "panel": "jury"}

SHORTHANDS = {
    **dict.fromkeys(("questions", "references", "cases"), "source"),
    "baseline": "name",
    "prompt": "user",
}
"""Fields that may be written as plain text, and the key which that text stands for."""


def expand_shorthands(data: dict[str, Any]) -> None:
    for name, key in SHORTHANDS.items():
        if isinstance(data.get(name), str):
            data[name] = {key: data[name]}
    if isinstance(data.get("criteria"), dict):
        data["criteria"] = {name: _whole_criterion(one) for name, one in data["criteria"].items()}
    if isinstance(data.get("classes"), list):
        data["classes"] = dict.fromkeys(map(str, data["classes"]), "")
    steps = data["steps"].values() if isinstance(data.get("steps"), dict) else ()
    for inner in (*map(data.get, VARIANTS), *steps):
        if isinstance(inner, dict):
            expand_shorthands(inner)


def _whole_criterion(given: Any) -> Any:
    """A line of text is a pass-or-fail criterion, and describes the level that passes."""
    if isinstance(given, str) and (text := given.strip()):
        return {"description": "Pass or fail", "levels": {0: f"This is not so: {text}", 1: text}}
    if isinstance(given, dict) and given and all(map(str.isdigit, map(str, given))):
        return {"levels": given}
    return given


def laid_over(base: Document, top: Document) -> Document:
    """Each field keeps the place of the layer that gave it its value."""
    data, of_top = _merged(base.data, top.data), set(field_paths(top.data))
    origins = {path: (top if path in of_top else base).where(*path) for path in field_paths(data)}
    return Document(data, origins, base.includes)


def variant_of(document: Document, name: str) -> Document:
    changes = document.data.get(name)
    if not isinstance(changes, dict):
        return document
    if name == "reward_model":
        changes = _merged(_FOR_ANY_REWARD_MODEL, changes)
    origins = {path: document.where(name, *path) for path in field_paths(changes)}
    return laid_over(document, Document(changes, origins | {(): document.where()}))


def with_overrides(document: Document, overrides: Mapping[str, Any]) -> Document:
    """Set each dotted path to its value."""
    data, origins = deepcopy(document.data), dict(document.origins)
    for dotted, value in overrides.items():
        *parents, last = parts = dotted.split(".")
        is_shorthand = last in SHORTHANDS and last != "baseline" and isinstance(value, str)
        if is_shorthand and set(parents) <= set(VARIANTS):  # the field's other parts stay
            parts.append(SHORTHANDS[last])
        holder, path, place = data, FieldPath(), f"--set {dotted}"
        for part in parts[:-1]:
            path += (_key(holder, part, dotted),)
            holder = _opened(holder, part, dotted)
            origins.setdefault(path, place)
        path += (_key(holder, parts[-1], dotted),)
        holder[path[-1]] = deepcopy(value)
        origins = {inner: at for inner, at in origins.items() if inner[: len(path)] != path}
        origins[path] = place
    expand_shorthands(data)
    return Document(data, origins, document.includes)


def _key(holder: Any, part: str, dotted: str) -> Any:
    if not isinstance(holder, list):
        return part
    if not part.isdigit() or int(part) >= len(holder):
        raise InputError(f"--set {dotted}: {part!r} is not a position in a list of {len(holder)}.")
    return int(part)


def _opened(holder: Any, part: str, dotted: str) -> Any:
    key = _key(holder, part, dotted)
    inner = holder[key] if isinstance(holder, list) else holder.get(key)
    if inner is None and dotted.startswith(f"{part}."):
        inner = _DEFAULT_COMPONENTS.get(part)
    if not isinstance(inner, dict | list):
        # Giving an option to a component that was written as a bare name.
        holder[key] = {"name": inner} if isinstance(inner, str) else {}
    return holder[key]


def _merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        if isinstance(value, dict) and not _stands_alone(key, value):
            below = {"name": below} if isinstance(below, str) else below
            value = _merged(below, value) if isinstance(below, dict) else value
        merged[key] = value
    return merged


def _stands_alone(key: str, value: Mapping[str, Any]) -> bool:
    """A new rubric, component or source takes nothing from the one that it replaces."""
    is_named = key in ("protocol", "panel", "parser", "baseline") and "name" in value
    return is_named or key in ("criteria", "classes", "source", "each")

"""Check a task document against the spec, and explain mistakes by file and line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from judgebench.errors import InputError, listed, suggest
from judgebench.hooks.registry import OptionError
from judgebench.task.layers import variant_of, with_overrides
from judgebench.task.spec import TaskSpec
from judgebench.task.yaml_file import Document

_CONNECTION_WORDS = ("url", "key", "header", "endpoint", "base", "proxy", "model")


def resolved(document: Document, variants: Sequence[str], overrides: Mapping[str, Any]) -> Document:
    """The task with its variants. Overrides apply before them, to change a variant, and after."""
    document = with_overrides(document, overrides)
    for name in variants:
        document = variant_of(document, name)
    return with_overrides(document, overrides) if variants else document


def checked(document: Document) -> TaskSpec:
    try:
        return TaskSpec.model_validate(document.data)
    except ValidationError as error:
        # An unknown field is often the cause of a missing one, so it comes first.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        if any("Asset" in problem["loc"] for problem in problems):  # it was not meant as a path
            problems = [problem for problem in problems if problem["loc"][-1] != "str"]
        lines = dict(reversed([_explained(document, problem) for problem in problems]))
        raise InputError(listed(reversed(lines.values()), 6, "\n")) from None


@contextmanager
def blamed_on(document: Document, *field: Any) -> Iterator[None]:
    """Put the file and line of a field before any input error raised in the block."""
    try:
        yield
    except InputError as error:
        field += error.path if isinstance(error, OptionError) else ()
        raise InputError(f"{document.all_places(*field)}: {error}") from error


def _explained(document: Document, problem: Any) -> tuple[str, str]:
    path = _without_union_branches(problem["loc"])
    field, where = ".".join(map(str, path)), document.all_places(*path)
    if problem["type"] == "extra_forbidden":
        text = f"unknown field {field!r}. {_advice_on_unknown(path)}"
    elif problem["type"] == "missing":
        text = f"the field {field!r} is missing."
    elif problem["type"] == "string_type" and isinstance(problem["input"], list | dict | bool):
        text = f"{field} must be text, but YAML read it as {problem['input']!r}. Put it in quotes."
    elif problem["type"] == "model_type":
        text = f"{field} takes the fields {', '.join(_fields_at(path))}."
    else:
        message = problem["msg"].removeprefix("Value error, ")
        text = f"{field}: {message[0].lower()}{message[1:]}, not {str(problem['input'])[:60]!r}."
    return field, f"{where}: {text}"


def _without_union_branches(path: Sequence[Any]) -> tuple[Any, ...]:
    branches = ("str", "bool", "Asset", "[key]", "list[str]", "dict[str,any]", "dict[str,str]")
    return tuple(part for part in path if part not in (*branches, "literal['optional']"))


def _advice_on_unknown(path: Sequence[Any]) -> str:
    name = str(path[-1])
    if path[0] in ("judge", "generation") and any(word in name for word in _CONNECTION_WORDS):
        return "A task cannot choose where calls go: that is for --judge and --judge-args."
    return suggest(name, [*_fields_at(path[:-1]), *([] if path[:-1] else ["include"])])


def _fields_at(path: Sequence[Any]) -> list[str]:
    model: type[BaseModel] = TaskSpec
    for part in path:
        if part in model.model_fields:
            annotation = model.model_fields[part].annotation
            nested = [kind for outer in get_args(annotation) for kind in (outer, *get_args(outer))]
            kinds = (kind for kind in (annotation, *nested) if isinstance(kind, type))
            model = next((kind for kind in kinds if issubclass(kind, BaseModel)), model)
    return list(model.model_fields)

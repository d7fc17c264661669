"""Find the passages that were retrieved for a trace's answer."""

from collections.abc import Iterator
from math import inf
from typing import Any

from judgebench.data.parts import first
from judgebench.data.traces.outline import Outline, in_order
from judgebench.records.rows import NAMES, find_column, is_empty

_HOLDERS = (
    "documents",
    "nodes",
    "node",
    "kwargs",
    "page_content",
    "pageContent",
    "content",
    "text",
)


def retrieved(trace: Outline, until: float | None) -> list[Any] | None:
    """After a reranker, the model saw only what that kept."""
    spans = in_order(trace.top.walk("aside", "retriever", "reranker"))
    spans = [span for span in spans if (span.start or 0) <= (until or inf)]
    passages: list[Any] = []
    since = 0
    for span in (span for span in spans if span.kind in ("retriever", "reranker")):
        found = list(_documents(span.get("documents") or span.get("output")))
        if span.kind == "reranker" and span.get("documents"):
            passages[since:] = found
            since = len(passages)
        elif span.kind == "retriever":
            passages += [one for one in found if one not in passages]
    if passages or any(span.kind == "retriever" for span in spans):
        return passages
    for value in (span.get(name) for span in trace.outer for name in ("output", "input")):
        column = isinstance(value, dict) and find_column(map(str, value), *NAMES["context"])
        if column and isinstance(value.get(column), str | list) and value[column]:
            return list(_documents(value[column]))
    return None


def _documents(value: Any) -> Iterator[Any]:
    """The text of each, or else all of it."""
    if isinstance(value, list):
        for one in value:
            yield from _documents(one)
    elif isinstance(value, dict) and (inner := first(value, _HOLDERS)) is not None:
        yield from _documents(inner)
    elif not is_empty(value):
        yield value

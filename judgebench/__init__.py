"""Run LLM-judged benchmarks, and learn how far to trust the number."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from judgebench.api import Grader, Results, agree, audit, compare, rank, report, run, score
    from judgebench.data.rows import read_rows
    from judgebench.errors import CallError, CaseFailed, InputError, JudgebenchError, Unreadable
    from judgebench.hooks.aggregator import Aggregator, Measure
    from judgebench.hooks.backend import Backend, BatchBackend, BatchJob, Executor
    from judgebench.hooks.command import Command
    from judgebench.hooks.formats import Format, Recorded
    from judgebench.hooks.parser import Parser
    from judgebench.hooks.protocol import Judge, Protocol, Steps, attempted, gather
    from judgebench.hooks.specs import hookimpl
    from judgebench.records.cases import Call, Case, Item, Judgment, Label, Verdict, same_model
    from judgebench.records.cells import from_cell
    from judgebench.records.figures import Figure, Table, decimal_places
    from judgebench.records.messages import Image, Message, Reply, Request
    from judgebench.records.rows import Row, normal_id, text_id
    from judgebench.records.rubrics import Class, Criterion
    from judgebench.records.thinking import answer_start
    from judgebench.records.transcripts import Transcript
    from judgebench.storage import cache_folder, replacing
    from judgebench.terminal import printable, warn

__all__ = [
    "Aggregator",
    "Backend",
    "BatchBackend",
    "BatchJob",
    "Call",
    "CallError",
    "Case",
    "CaseFailed",
    "Class",
    "Command",
    "Criterion",
    "Executor",
    "Figure",
    "Format",
    "Grader",
    "Image",
    "InputError",
    "Item",
    "Judge",
    "JudgebenchError",
    "Judgment",
    "Label",
    "Measure",
    "Message",
    "Parser",
    "Protocol",
    "Recorded",
    "Reply",
    "Request",
    "Results",
    "Row",
    "Steps",
    "Table",
    "Transcript",
    "Unreadable",
    "Verdict",
    "agree",
    "answer_start",
    "attempted",
    "audit",
    "cache_folder",
    "compare",
    "decimal_places",
    "from_cell",
    "gather",
    "hookimpl",
    "normal_id",
    "printable",
    "rank",
    "read_rows",
    "replacing",
    "report",
    "run",
    "same_model",
    "score",
    "text_id",
    "warn",
]

# Searched in order, lightest first, so that `judgebench --help` imports almost nothing.
_PUBLIC_MODULES = (
    *("hooks.specs", "errors", "hooks.command", "terminal", "storage", "records.messages"),
    *("records.cases", "records.rows", "records.rubrics", "records.thinking", "records.figures"),
    *("hooks.parser", "hooks.protocol", "hooks.backend", "hooks.aggregator", "hooks.formats"),
    *("records.transcripts", "records.cells"),
    *("data.rows", "api"),
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in __all__:
            for module_name in _PUBLIC_MODULES:
                module = import_module(f"judgebench.{module_name}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'judgebench' has no attribute {name!r}")

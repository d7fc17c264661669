"""Run LLM-judged benchmarks, and learn how far to trust the number."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from judgebench.api import (
        Grader,
        Results,
        agree,
        audit,
        compare,
        explain,
        rank,
        report,
        run,
        score,
    )
    from judgebench.errors import CallError, CaseFailed, InputError, JudgebenchError, Unreadable
    from judgebench.hooks.aggregator import Aggregator, Measure
    from judgebench.hooks.backend import Backend, BatchBackend, BatchJob, Executor
    from judgebench.hooks.command import Command
    from judgebench.hooks.formats import Format, Recorded
    from judgebench.hooks.parser import Parser
    from judgebench.hooks.protocol import Judge, Protocol, Steps, attempted, gather
    from judgebench.hooks.specs import hookimpl
    from judgebench.records.cases import Call, Case, Judgment, Verdict
    from judgebench.records.cells import from_cell
    from judgebench.records.figures import Figure, Table
    from judgebench.records.messages import Message, Reply, Request
    from judgebench.records.rows import Row

__all__ = [
    "Aggregator",
    "Backend",
    "BatchBackend",
    "BatchJob",
    "Call",
    "CallError",
    "Case",
    "CaseFailed",
    "Command",
    "Executor",
    "Figure",
    "Format",
    "Grader",
    "InputError",
    "Judge",
    "JudgebenchError",
    "Judgment",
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
    "Unreadable",
    "Verdict",
    "agree",
    "attempted",
    "audit",
    "compare",
    "explain",
    "from_cell",
    "gather",
    "hookimpl",
    "rank",
    "report",
    "run",
    "score",
]

# Searched in order, lightest first, so that `judgebench --help` imports almost nothing.
_PUBLIC_MODULES = (
    *("hooks.specs", "errors", "hooks.command", "records.messages", "records.cases"),
    *("records.rows", "records.cells", "records.figures", "hooks.parser", "hooks.protocol"),
    *("hooks.backend", "hooks.aggregator", "hooks.formats", "api"),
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

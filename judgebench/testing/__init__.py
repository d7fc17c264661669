"""A kit for testing tasks and plugins: a scripted judge, and checks of the contracts."""

from judgebench.testing.checks import (
    check_aggregator,
    check_backend,
    check_parser,
    check_plugin,
    check_protocol,
)
from judgebench.testing.scripted import ScriptedJudge

__all__ = [
    "ScriptedJudge",
    "check_aggregator",
    "check_backend",
    "check_parser",
    "check_plugin",
    "check_protocol",
]

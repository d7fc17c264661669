"""The built-in tasks. They are data: this file only says where they are."""

from pathlib import Path

from judgebench import hookimpl


@hookimpl
def judgebench_task_paths() -> list[Path]:
    return [Path(__file__).parent]

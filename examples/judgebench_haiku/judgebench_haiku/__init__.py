"""The hooks. They import their modules late, which keeps `judgebench --help` quick."""

from pathlib import Path

from judgebench import hookimpl


@hookimpl
def judgebench_task_paths() -> list[Path]:
    return [Path(__file__).with_name("tasks")]


@hookimpl
def judgebench_backends() -> dict[str, type]:
    from judgebench_haiku.backend import SyllableCounter

    return {"syllables": SyllableCounter}


@hookimpl
def judgebench_parsers() -> dict[str, type]:
    from judgebench_haiku.parser import Stars

    return {"stars": Stars}


@hookimpl
def judgebench_aggregators() -> dict[str, type]:
    from judgebench_haiku.aggregator import PassRate

    return {"pass_rate": PassRate}

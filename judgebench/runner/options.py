"""The options of a run. The command line's flags and `judgebench.run` both fill these in."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from judgebench.data.hub import dataset_name
from judgebench.data.memory import MemoryRows
from judgebench.data.rows import stem
from judgebench.errors import InputError
from judgebench.hooks.backend import Backend
from judgebench.records.arguments import PathLike, many
from judgebench.records.cases import TIE, Judgment

Arguments = str | Mapping[str, Any]


@dataclass(frozen=True)
class Options:
    """Each is the flag of the same name, except those with a note."""

    task: PathLike | Sequence[PathLike]
    answers: PathLike | Sequence[PathLike] | Mapping[str, PathLike] = ()
    model: str | Backend | None = None
    model_args: Arguments = ""
    data: PathLike | None = None
    full: bool = False
    judge: str | Backend | Sequence[str | Backend] = ()
    judge_args: Arguments | Sequence[Arguments] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """`--set`: values by dotted path."""
    baseline: str | None = None
    limit: int | None = None
    ids: Sequence[str | int] | None = None
    repeats: int = 1
    seed: int = 0
    concurrency: int = 32
    output: PathLike | Literal[False] | None = None
    """False writes no run folder."""
    include_path: PathLike | Sequence[PathLike] = ()
    assets: PathLike | Sequence[PathLike] = ()
    cache: bool = True
    """False is `--no-cache`."""
    upstream_rules: bool = False
    allow_missing: bool = False
    max_failures: float = 0.05
    """A share of the cases, from 0 to 1."""
    gate: str | Sequence[str] = ()
    stop_when_decided: bool = False
    dry_run: bool = False
    max_cost: float | None = None
    batch: bool = False
    batch_wait: float = 60.0
    abandon_batches: bool = False
    executor: str | None = None
    executor_args: Arguments = ""
    report: bool = True
    """False is `--no-report`."""
    quiet: bool = False
    plugins: Sequence[object] = ()
    """Modules or objects with hooks, beside the installed plugins."""
    on_judgment: Callable[[Judgment], None] | None = None
    """Called as each case ends, from the engine's thread."""
    keep_thinking: bool = False
    with_published: bool = False
    samples: int | None = None
    reuse_answers: bool = False
    memory: Mapping[str, MemoryRows] = field(default_factory=dict)
    """The rows that were passed in place of files, by the name that stands for each."""

    def __post_init__(self) -> None:
        for name in ("limit", "repeats", "samples", "concurrency"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} must be at least 1, not {value}.")
        for name in ("seed", "max_cost", "batch_wait"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise InputError(f"--{name.replace('_', '-')} must be 0 or more, not {value}.")
        if not 0 <= self.max_failures <= 1:
            raise InputError("--max-failures must be a share, such as 5% or 0.05.")
        self._check_combinations()

    def _check_combinations(self) -> None:
        if self.full and (self.answers or self.model):
            raise InputError(
                "--full judges the answers that a task brings; drop it to judge yours."
            )
        if self.reuse_answers and not self.model:
            raise InputError("--reuse-answers is for the answers of --model. Drop it.")
        if self.batch and self.stop_when_decided:
            raise InputError("--stop-when-decided needs replies as it goes; drop --batch.")
        if self.stop_when_decided and (self.samples or 1) > 1:
            raise InputError(
                "--stop-when-decided takes one answer to each question; drop --samples."
            )
        if self.batch and self.executor:
            raise InputError("--batch leaves the calls to the provider; drop --executor.")

    @property
    def tasks(self) -> list[str]:
        words = [word.strip() for task in many(self.task) for word in str(task).split(",")]
        if not any(words):
            raise InputError("name a task with --task. `judgebench list` shows them all.")
        return list(filter(None, words))

    @property
    def named_judges(self) -> list[str | Backend]:
        return [*(many(self.judge) or os.environ.get("JUDGEBENCH_JUDGE", "").split())]

    @property
    def judges(self) -> list[str | Backend]:
        return self.named_judges or ["embedded"]

    @property
    def answer_files(self) -> dict[str, str]:
        """The source of each model's answers."""
        if isinstance(self.answers, Mapping):
            return _by_name((str(name), str(path)) for name, path in self.answers.items())
        return named_files(many(self.answers))


def named_files(arguments: Sequence[PathLike]) -> dict[str, str]:
    """Name each `FILE` by its stem, and each `NAME=FILE` as it says."""
    return _by_name(map(_name_and_source, map(str, arguments)))


def _name_and_source(argument: str) -> tuple[str, str]:
    if argument.startswith("hf://"):
        return dataset_name(argument), argument
    name, equals, source = argument.partition("=")
    return (name, source) if equals and not Path(argument).exists() else (stem(argument), argument)


def _by_name(named: Iterable[tuple[str, str]]) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, source in named:
        if name in files or name in ("", TIE):
            clash = f"would name both {files[name]} and" if name in files else "cannot be used for"
            raise InputError(
                f"the model name {name!r} {clash} {source}. "
                f"Choose another: --answers {shlex.quote(f'NAME={source}')}"
            )
        files[name] = source
    return files

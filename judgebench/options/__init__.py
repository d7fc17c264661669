"""Every option, declared once. Its flag, its Python keyword and its record in a run follow.

To add an option, add a field to the class of its command. See `option` for its arguments.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from judgebench.data.memory import MemoryRows
from judgebench.errors import InputError
from judgebench.hooks.backend import Backend
from judgebench.options import kinds
from judgebench.options.declaring import CALLS, INPUT, METHOD, OUTPUT, REQUIRED, Options, option
from judgebench.options.kinds import (
    ARGUMENTS,
    PYTHON_ONLY,
    SHARE,
    SWITCH,
    Arguments,
    amount,
    each,
    paths,
    several,
    text,
    whole,
)
from judgebench.records.arguments import PathLike, Rows, many
from judgebench.records.cases import Judgment
from judgebench.records.results import Summary

Paths = PathLike | Sequence[PathLike]
Model = str | Backend
Answerer = Model | Callable[..., Any]
Answers = Paths | Rows | Mapping[str, PathLike | Rows]
Sources = PathLike | Summary | Rows | Sequence[Any]
"""A run folder, a file, the results of a run, rows, or a list of these."""

_METHODS = ("calibration", "examples", "guidance")
_UNNAMED_BASELINE = "the name of the baseline, if a file does not name it"

# Each option's help has a line of its own, so that the classes read as tables.
# fmt: off
# ruff: noqa: RUF009


@dataclass(kw_only=True)
class _Common(Options):
    assets: Paths = option((), paths(each("DIR")), INPUT,
        "look for a task's files in this folder, as JUDGEBENCH_ASSETS does", record="command")
    quiet: bool = option(False, SWITCH, OUTPUT,
        "print no progress or warnings; the results keep the warnings", record="nothing")
    plugins: Sequence[object] = option((), PYTHON_ONLY, INPUT,
        "modules or objects with hooks, beside the installed plugins", record="nothing")


@dataclass(kw_only=True)
class _TaskChanges(Options):
    baseline: str | None = option(None, text("NAME"), INPUT,
        "the model to compare the others with")
    overrides: Mapping[str, Any] | None = option(None, kinds.SETTINGS, INPUT,
        "override a field of the task, such as judge.temperature=0", flags="--set")
    upstream_rules: bool = option(False, SWITCH, METHOD,
        "read replies and count them as the benchmark's own scripts do, with their faults")

    @property
    def settings(self) -> dict[str, Any]:
        """`overrides`, with any rows in memory replaced by their name."""
        pairs = (self.overrides or {}).items()
        return {path: str(one) if isinstance(one, MemoryRows) else one for path, one in pairs}


@dataclass(kw_only=True)
class _Gates(Options):
    gate: str | Sequence[str] = option((), each("EXPR"), OUTPUT,
        "exit 1 unless this is true, such as 'accuracy>=2.5' or 'win_rate.low>50'",
        record="command")
    max_failures: float = option(0.05, SHARE, OUTPUT,
        "with a gate: exit 3 if more than this share of cases have no score", record="command")


@dataclass(kw_only=True)
class _Labels(Options):
    labels: Sources | None = option(None, several("FILE"), INPUT,
        "people's votes or scores, or another judge's run")
    raters: str | None = option(None, text("GLOB"), INPUT,
        "keep only these raters' labels, such as 'expert_*'")


@dataclass(kw_only=True)
class _Calls(_Gates, _Common):
    include_path: Paths = option((), paths(each("DIR")), INPUT,
        "also look for tasks in this folder",
        flags="--include-path --include_path", record="command")
    judge: Model | Sequence[Model] = option((), kinds.JUDGES, METHOD,
        "the judge, or several for a jury; default: JUDGEBENCH_JUDGE")
    judge_args: Arguments | Sequence[Arguments] = option((), ARGUMENTS, METHOD,
        "base_url, api_key_env, rpm, tpm, prices, temperature or a provider's own options",
        flags="--judge-args --judge_args")
    concurrency: int = option(32, whole(1), CALLS,
        "make at most N calls at the same time", record="nothing")
    cache: bool = option(True, SWITCH, CALLS,
        "do not read or write the shared cache of replies", record="nothing")
    max_cost: float | None = option(None, amount("USD"), CALLS,
        "the most to spend, in US dollars", record="nothing")


@dataclass
class _Judging(_Calls, _TaskChanges):
    """What `run` and a `Grader` share."""

    task: Paths = option((), kinds.TASKS, INPUT,
        "the tasks to run: names, tags, groups or YAML paths, with commas between them",
        flags="--task --tasks")
    _: KW_ONLY
    data: PathLike | Rows | None = option(None, kinds.FILE_OR_ROWS, INPUT,
        "your own questions: a file, a FOLDER[:SPLIT], a quoted pattern, or hf://OWNER/NAME[:SPLIT]")
    checks: Mapping[str, str | Callable[..., Any]] | None = option(None, kinds.CHECKS, METHOD,
        "a test of each answer, with no call: an expression, or python/FILE.py:FUNCTION",
        flags="--check", record="command")
    samples: int | None = option(None, whole(1), INPUT,
        "grade N answers to each question: --model writes N, or a file gives its first N")
    allow_missing: bool = option(False, SWITCH, INPUT,
        "continue if some questions have no answer, and count those as missing", record="command")
    keep_thinking: bool = option(False, SWITCH, INPUT,
        "let the judge see the model's thinking")
    repeats: int = option(1, whole(1), METHOD,
        "ask the judge N times about each case, and take the mean")
    controls: bool = option(False, SWITCH, METHOD,
        "also grade a few answers that cannot be right; if the judge passes them, decide no gate",
        record="command")
    seed: int = option(0, whole(0), METHOD,
        "the seed of all random choices; a new seed gets new replies")
    executor: str | None = option(None, text("NAME"), CALLS,
        "make the calls with this executor, such as ray", record="command")
    executor_args: Arguments = option("", ARGUMENTS, CALLS,
        "options for the executor; ray takes workers, cpus, gpus and address", record="command")
    on_judgment: Callable[[Judgment], None] | None = option(None, PYTHON_ONLY, OUTPUT,
        "called as each case ends, from another thread", record="nothing")

    reworded: ClassVar = {
        "max_failures": "exit 3 if more than this share of the cases fail or are missing",
    }


@dataclass(kw_only=True)
class GraderOptions(_Judging):
    reward_from: str | Mapping[str, float] | None = option(None, PYTHON_ONLY, METHOD,
        "the task, criterion or check that `reward` returns, or a weight for each")
    concurrency: int = option(128, whole(1), CALLS,
        "make at most N calls at the same time, in all batches together")


@dataclass(kw_only=True)
class RunOptions(_Judging):
    config: PathLike | None = option(None, text("FILE.yaml"), INPUT,
        "take the options from this file; a flag replaces the file's value", record="nothing")
    answers: Answers = option((), kinds.ANSWERS, INPUT,
        "a file, a folder or a quoted pattern for each model; default: the task's sample data")
    model: Answerer | Sequence[Answerer] | Mapping[str, Answerer] | None = option(
        None, kinds.MODELS, INPUT,
        "have these models write the answers; your own app is python/FILE.py:FUNCTION")
    model_args: Arguments | Sequence[Arguments] = option("", ARGUMENTS, INPUT,
        "options for --model, like those of --judge-args; a function takes timeout",
        flags="--model-args --model_args")
    reuse_answers: bool = option(False, SWITCH, INPUT,
        "take the answers that --model gave in earlier runs, if it has not changed since",
        record="command")
    full: bool = option(False, SWITCH, INPUT,
        "in a test of a judge, use the published data in place of the sample data")
    with_published: bool = option(False, SWITCH, INPUT,
        "also judge the task's published answers, and show their published figures")
    where: str | None = option(None, kinds.EXPRESSION, INPUT,
        "judge only the rows for which this is true, such as \"category == 'math'\"",
        record="command")
    limit: int | None = option(None, whole(1), INPUT,
        "judge a random sample of N questions, spread over the categories", record="command")
    ids: Sequence[str | int] | None = option(None, several("ID"), INPUT,
        "judge only the questions with these ids", record="command")
    dry_run: bool = option(False, SWITCH, CALLS,
        "make no calls; show their number, their tokens and cost, and one prompt", record="nothing")
    stop_when_decided: bool = option(False, SWITCH, CALLS,
        "find the best model with few calls: drop each model once it is shown to be worse")
    batch: bool = option(False, SWITCH, CALLS,
        "use the provider's Batch API, at half price", record="command")
    batch_wait: float = option(60.0, amount("SECONDS"), CALLS,
        "how long to wait for batch jobs", record="nothing")
    abandon_batches: bool = option(False, SWITCH, CALLS,
        "forget this judge's unfinished batch jobs, without cancelling them", record="nothing")
    output: PathLike | Literal[False] | None = option(None, paths(text("DIR")), OUTPUT,
        "the run folder (default: a new one under runs/)",
        flags="--output --output_path", record="nothing")
    report: bool = option(True, SWITCH, OUTPUT,
        "do not write report.html", record="nothing")

    most_used: ClassVar = ("task", "answers", "judge", "config", "limit", "dry_run", "gate")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.task or self.checks):
            raise InputError("name a task with --task. `judgebench list` shows them all.")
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

    @classmethod
    def of(cls, *task: Any, **given: Any) -> Self:
        """With the values of any `config` file, where no other is given."""
        given |= {"task": task[0]} if task else {}
        given = {name: value for name, value in given.items() if value is not None}
        if config := given.get("config"):
            from judgebench.options.config_file import read_config

            given |= read_config(Path(config).expanduser(), cls, given)
        return cls(**given)

    @property
    def models(self) -> list[kinds.Named]:
        return many(self.model)

    @property
    def named_judges(self) -> list[Model]:
        return [*(many(self.judge) or os.environ.get("JUDGEBENCH_JUDGE", "").split())]

    @property
    def answer_files(self) -> dict[str, str]:
        """By model: the file of its answers, or the name of its rows in `memory`."""
        return {model: str(source) for model, source in self._answers.items()}

    @property
    def memory(self) -> dict[str, MemoryRows]:
        """The rows that were passed in place of files, by the name that stands for each."""
        sources = (*self._answers.values(), self.data, *(self.overrides or {}).values())
        return {str(rows): rows for rows in sources if isinstance(rows, MemoryRows)}

    @property
    def _answers(self) -> Mapping[str, object]:
        return self.answers if isinstance(self.answers, Mapping) else {}


@dataclass
class TuneOptions(_Labels, _Calls):
    source: PathLike = option(REQUIRED, text("RUN"), INPUT,
        "a run folder; to calibrate only, another tool's judgment file will do", flags="")
    _: KW_ONLY
    output: PathLike = option(REQUIRED, text("TASK.yaml"), OUTPUT,
        "the task file to write")
    task: PathLike | None = option(None, text("TASK"), INPUT,
        "which of the run's tasks to tune, or where its file is now")
    methods: Sequence[str] = option(_METHODS, kinds.choices("CHANGE", _METHODS), METHOD,
        "what to try: calibration (no calls), examples or guidance; default: all three",
        flags="--try")
    examples: int = option(4, whole(1), METHOD,
        "how many examples to try")
    held_out: float = option(0.5, SHARE, METHOD,
        "the share of the labelled questions to keep for the test")
    seed: int = option(0, whole(0), METHOD,
        "the seed that chooses the held-out questions")
    writer: Model | None = option(None, text("BACKEND/NAME"), METHOD,
        "the model that writes guidance; default: the judge")
    writer_args: Arguments = option("", ARGUMENTS, METHOD,
        "options for --writer, like those of --judge-args")
    dry_run: bool = option(False, SWITCH, CALLS,
        "make no calls; show their number, tokens and cost")

    reworded: ClassVar = {
        "labels": "people's labels on the run's cases, or a better judge's run",
        "judge": "the judge; it must be the run's own, which is the default",
        "judge_args": "options such as base_url, prices and limits, if they differ from the run's",
        "cache": "keep the replies in the run folder, and not in the shared cache",
        "max_failures": "reject a change if more than this share of its cases fail",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.held_out in (0, 1):
            raise InputError("--held-out must be a share between 0 and 1, such as 50%.")
        if self.writer_args and not self.writer:
            raise InputError("--writer-args needs --writer BACKEND/NAME.")


@dataclass
class SourceOptions(_TaskChanges, _Common):
    """What the commands that give figures for stored judgments share."""

    sources: Sources = option(REQUIRED, several("SOURCE"), INPUT,
        "a run folder, or a judgment, vote or battle file", flags="")

    reworded: ClassVar = {
        "baseline": f"the model that win rates are against; or {_UNNAMED_BASELINE}",
    }


@dataclass(kw_only=True)
class AnalysisOptions(SourceOptions, _Gates):
    seed: int | None = option(None, whole(0), METHOD,
        "the seed for intervals that use resampling")

    reworded: ClassVar = {"baseline": _UNNAMED_BASELINE}


@dataclass(kw_only=True)
class ScoreOptions(AnalysisOptions, _Labels):
    reparse: bool = option(False, SWITCH, METHOD,
        "parse the judge's replies again, and ignore the stored scores")
    metrics: str | Sequence[str] = option((), each("NAME,…"), METHOD,
        "use these aggregators, such as win_rate, in place of the task's")

    reworded: ClassVar = {
        **SourceOptions.reworded,
        "labels": "correct the figures with people's labels on a random subset",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metrics and "metrics" in self.settings:
            raise InputError("--metrics and --set metrics=… both name the metrics. Keep one.")
        if self.metrics:
            self.overrides = {"metrics": kinds.names(self.metrics), **self.settings}
            self.metrics = ()


@dataclass(kw_only=True)
class _Cases(Options):
    cases: PathLike | None = option(None, text("FILE"), OUTPUT,
        "write every case that differs, with its texts and reasons, as .csv or .jsonl")


@dataclass(kw_only=True)
class AgreeOptions(AnalysisOptions, _Labels, _Cases):
    margin: float = option(5.0, amount("POINTS"), METHOD,
        "how far behind the best a judge may be: points of agreement, or hundredths of Spearman")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.margin <= 100:
            raise InputError(
                f"--margin is in points, from 1 to 100, and not {self.margin:g}. For 5% of the "
                "labels, or 0.05 in Spearman, write 5."
            )


@dataclass(kw_only=True)
class AuditOptions(AnalysisOptions, _Labels):
    own: str | None = option(None, text("MODEL"), INPUT,
        "which model's answers are the judge's own, if their names differ")

    reworded: ClassVar = {
        **AnalysisOptions.reworded,
        "labels": "people's votes, or another judge's run, to measure the bias against",
    }


@dataclass(kw_only=True)
class CompareOptions(AnalysisOptions, _Cases):
    force: bool = option(False, SWITCH, METHOD,
        "compare even if judges, prompts or data differ")
    fail_on_regression: bool = option(False, SWITCH, OUTPUT,
        "exit 1 if the later one is clearly worse, or there are too few questions to tell")

    reworded: ClassVar = {
        "baseline": f"compare each model only with this one; or {_UNNAMED_BASELINE}",
    }


@dataclass(kw_only=True)
class RankOptions(AnalysisOptions):
    anchor: Mapping[str, float] | None = option(None, kinds.RATING, METHOD,
        "give this model this rating; by default, the mean rating is 1000")
    control: str | None = option(None, kinds.Kind({"choices": ["length", "style"]}), METHOD,
        "remove the effect of length, or with `style` of length and markdown")


@dataclass
class ReportOptions(SourceOptions, _Labels):
    output: PathLike | None = option(None, text("FILE.html"), OUTPUT,
        "the file to write; default: report.html, in the run's folder if there is one run",
        flags="-o --output")

    reworded: ClassVar = {
        **SourceOptions.reworded,
        "labels": "also show agreement with these labels; default: the run's own labels",
    }


@dataclass(kw_only=True)
class LabelOptions(Options):
    folder: PathLike = option(REQUIRED, text("DIR"), INPUT,
        "a run folder", flags="")
    task: str | None = option(None, text("TASK"), INPUT,
        "the task to label, if the run has several")
    limit: int | None = option(None, whole(1), INPUT,
        "how many cases to label; default: 50, or more to reach 8 questions")
    seed: int = option(0, whole(0), INPUT,
        "the seed that chooses the cases")
    rater: str = option("me", text("NAME"), OUTPUT,
        "your name; each rater needs their own (default: me)")
    output: PathLike | None = option(None, text("FILE"), OUTPUT,
        "the file to save the labels in; default: labels.jsonl in the run folder",
        flags="-o --output")
    port: int = option(0, whole(0), OUTPUT,
        "the port to use on 127.0.0.1, or 0 for any free port")
    browser: bool = option(True, SWITCH, OUTPUT,
        "print the page's address, and do not open it")

"""The options of `explain`."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from judgebench.options import Paths, Sources, _Calls, _TaskChanges
from judgebench.options.declaring import CALLS, INPUT, METHOD, OUTPUT, REQUIRED, option
from judgebench.options.kinds import SWITCH, Kind, each, several, text, whole
from judgebench.records.arguments import PathLike

# fmt: off
# ruff: noqa: RUF009


@dataclass
class ExplainOptions(_Calls, _TaskChanges):
    runs: Sources = option(REQUIRED, several("RUN"), INPUT,
        "a run folder, or an earlier one and a later one", flags="")
    _: KW_ONLY
    task: str | list[str] = option((), each("TASK,…"), INPUT,
        "explain only these of the run's tasks; its checks are the task `checks`")
    below: float | None = option(None, Kind({"metavar": "SCORE", "type": float}), INPUT,
        "an answer fails if its score is below this")
    themes: PathLike | None = option(None, text("FILE.yaml"), METHOD,
        "use this list of themes, and draft none")
    draft_on: int = option(60, whole(4), METHOD,
        "draft the themes from at most N failures")
    limit: int | None = option(None, whole(1), INPUT,
        "count in a random sample of the questions, of which N have a failure")
    force: bool = option(False, SWITCH, METHOD,
        "compare two runs even if their judges or prompts differ")
    dry_run: bool = option(False, SWITCH, CALLS,
        "make no calls; show their number, their tokens and cost, and one prompt", record="nothing")
    output: PathLike | None = option(None, text("DIR"), OUTPUT,
        "the folder for the list and the marks; default: one inside the last run's folder",
        record="nothing")
    report: bool = option(True, SWITCH, OUTPUT,
        "do not write report.html", record="nothing")
    include_path: Paths = ()  # no task is looked for, so it has no flag

    reworded: ClassVar = {
        "judge": "the judge that drafts and marks; default: the run's own",
        "judge_args": "options such as base_url, prices and limits, if they differ from the run's",
        "overrides": "override a field of the run's task, such as protocol.passing=safe",
        "baseline": "in a run on pairs, the model whose losses are not explained",
        "max_failures": "exit 3 if more than this share of the failures cannot be marked",
    }

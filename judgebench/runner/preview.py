"""Plan a run with no real judge, to see or check its prompts."""

from dataclasses import replace

from judgebench.errors import CallError
from judgebench.hooks.backend import Backend
from judgebench.options import RunOptions
from judgebench.records.messages import Reply, Request
from judgebench.runner import rehearsal
from judgebench.runner.compiling import compile_run
from judgebench.runner.planning import make_plan
from judgebench.task.spec import TaskSpec
from judgebench.terminal import Reporter


class _Nobody(Backend):
    def __init__(self, writes: bool) -> None:
        self.identity, self.writes = "the judge", writes

    async def complete(self, request: Request) -> Reply:
        raise CallError("stop", "a preview makes no calls")


def first_request(
    options: RunOptions, spec: TaskSpec, embedded: bool, on_sample: bool = False
) -> Request | None:
    """Every prompt is filled in on the way, with placeholders for answers that were not given."""
    has_answers = options.answers or spec.answers.files or on_sample
    placeholders = bool(spec.questions) and not has_answers
    options = replace(options, full=bool(spec.cases and spec.cases.source) and not on_sample)
    reporter, options = Reporter(quiet=True), replace(options, judge=_Nobody(not embedded))
    run = compile_run(options, reporter, may_sample=not placeholders)
    return rehearsal.first_request(make_plan(run, placeholders).tasks[0])

"""Set up a finished run's judges again, as they were."""

import re
from dataclasses import replace
from typing import Any

from judgebench.engine.endpoint import Endpoint
from judgebench.errors import InputError, listed
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions, TuneOptions
from judgebench.options.kinds import parse_arguments
from judgebench.records.arguments import many
from judgebench.records.results import JudgeFacts
from judgebench.runner import endpoints
from judgebench.runner.compiling import RunSetup
from judgebench.saved import format_1
from judgebench.saved.judgment_files import Source
from judgebench.scoring.judged_task import JudgedTask
from judgebench.terminal import Reporter
from judgebench.tuning.guidance import FOR_VERDICTS
from judgebench.tuning.recorded_command import RecordedCommand, overrides_of

_CREDENTIALS = ("api_key_env", "sign_in")
_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?(/[\w./-]*)?")


def setup_for(
    task: JudgedTask, options: TuneOptions, registry: Registry, reporter: Reporter
) -> RunSetup:
    """Its one model is the writer, if that is not the judge."""
    provenance = task.source.provenance
    as_in_the_run = {name: provenance.get(name) for name in ("seed", "repeats", "upstream_rules")}
    given = options.shared_with(RunOptions, task=task.name, output=False, **as_in_the_run)
    settings = RunOptions(**given)
    judges, writer = _judges(task, options, settings, registry), None
    if options.writer and "guidance" in options.methods:
        writer = endpoints.writing_endpoint(
            options.writer, options.writer_args, "--writer", settings, registry
        )
    settings = replace(settings, judge=[judge.name for judge in judges])
    return RunSetup(settings, registry, reporter, judges, [writer] if writer else [], (), ())


def _judges(
    task: JudgedTask, options: TuneOptions, settings: RunOptions, registry: Registry
) -> list[Endpoint]:
    """The run's own. With another judge, a gain would not be that of the changes."""
    recorded = task.source.provenance["judges"]
    chosen = many(options.judge) or [judge["name"] for judge in recorded]
    arguments = _arguments(task.source, options.judge_args, len(chosen))
    overrides = overrides_of(task.source)  # a token limit that was set there is a fixed one
    settings = replace(settings, judge=chosen, judge_args=arguments, overrides=overrides)
    built = endpoints.judge_endpoints(settings, registry)
    by_name, judges = {judge.name: judge for judge in built}, []
    for facts in (judge for judge in recorded if judge["name"] in task.facts["by_judge"]):
        judge = by_name.get(facts["name"])
        if judge is None or judge.params != facts["arguments"]:
            own = ",".join(f"{name}={value}" for name, value in facts["arguments"].items())
            raise InputError(
                f"the run's judge is {facts['name']}, with {own or 'no parameters'}, and `tune` "
                "must ask the same. To tune another, make a run with it first."
            )
        if judge.backend.identity != facts["endpoint"] and not (
            options.judge or options.judge_args
        ):
            raise InputError(
                f"{_moved(judge, facts)}, or use --try calibration, which makes no calls."
            )
        judges.append(judge)
    return judges


def own_writer(source: Source, settings: RunOptions, registry: Registry) -> RunOptions:
    """The settings with the first of the run's judges that can write, if it has one."""
    recorded = source.provenance.get("judges", [])
    given = endpoints.for_each_judge(settings.judge_args, 1)[0]
    arguments = _arguments(source, given, len(recorded)) if recorded else []
    for facts, then in zip(recorded, arguments, strict=True):
        # Its limits and formats were chosen for its own verdicts. A null only leaves one out.
        kept = {
            k: v for k, v in then.items() if v is None or k not in (*FOR_VERDICTS, "max_tokens")
        }
        own = replace(settings, judge=facts["name"], judge_args=kept | given)
        [judge] = endpoints.judge_endpoints(own, registry)
        if not judge.backend.writes:
            continue
        if judge.backend.identity != facts["endpoint"] and not given:
            raise InputError(f"{_moved(judge, facts)}, or name a judge with --judge.")
        return own
    return settings


def _moved(judge: Endpoint, facts: JudgeFacts) -> str:
    return (
        f"the run's judge was {facts['endpoint']}, and would now be {judge.backend.identity}. "
        "Give its address with --judge-args base_url=URL"
    )


def _arguments(source: Source, judge_args: object, judges: int) -> list[dict[str, Any]]:
    """The run's `--judge-args`, under the user's.

    A run folder may be somebody else's, so it cannot send the user's key to another machine.
    """
    texts = RecordedCommand.of(source.provenance).values("--judge-args")
    recorded = format_1.judge_arguments([parse_arguments(text) for text in texts], judges)
    both = (endpoints.for_each_judge(given, judges) for given in (recorded, judge_args))
    merged = []
    for then, now in zip(*both, strict=True):
        for name in sorted(then.keys() - now.keys()):
            is_address = "://" in str(then[name]) or re.search("url|endpoint", name)
            if is_address and not all(_LOOPBACK.fullmatch(str(x)) for x in many(then[name])):
                raise InputError(
                    f"the run's judge is at {listed(many(then[name]))}. judgebench does not take "
                    "another machine's address from a folder: repeat it with "
                    f"--judge-args {name}=URL."
                )
        if now.get("base_url", then.get("base_url")) != then.get("base_url"):
            then = {name: value for name, value in then.items() if name not in _CREDENTIALS}
        merged.append(then | now)
    return merged

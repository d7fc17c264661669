"""Which folder a command uses, and whether it goes on with the run there or starts a new one.

A run's own replies serve only to resume it. They are the answers of `--model`, since anything may
be behind its name tomorrow, and with `--no-cache` the judge's replies too.
"""

from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from judgebench.engine.cache import FILE_NAME
from judgebench.engine.tally import Tally
from judgebench.errors import listed
from judgebench.records.results import models_in
from judgebench.runner.controls import Controls
from judgebench.runner.planning import Plan
from judgebench.runner.provenance import command_of, fingerprint_of, provenance_of
from judgebench.saved.run_files import safe_name
from judgebench.saved.run_folder import (
    Fingerprint,
    RunFolder,
    has_ended_on_other_input,
    id_in,
    is_finished,
    provenance_in,
    unfinished,
)
from judgebench.scoring.controls import controls_in, objection


def claim_folder(plan: Plan) -> RunFolder:
    if output := plan.run.options.output:
        path = Path(output).expanduser()
        return RunFolder(path, command_of(plan, path))
    return RunFolder.default(*_default_folder(plan))


def begin(plan: Plan, folder: RunFolder | None) -> None:
    if not folder:
        _identify(plan, None)
        return
    if folder.has_unseeded_replies():
        for endpoint in plan.run.endpoints:
            endpoint.seed = 0
    _keep_failed_controls(plan, folder.path)
    is_again, provenance = _starts_again(plan, folder.path), provenance_of(plan, Tally())
    run_id = _identify(plan, None if is_again else folder.path)
    if moved := folder.begin(partial(fingerprint_of, plan), provenance, run_id, not is_again):
        cause = "The data, the task or the judge's address has changed."
        if is_again:
            hint = " --reuse-answers would keep its answers." * bool(plan.run.models)
            cause = f"The run in {folder.path} had ended, so this is a new one.{hint}"
        plan.run.reporter.say(f"{cause} The earlier results, and any labels, are now in {moved}.")


def folder_to_estimate_from(plan: Plan) -> Path | None:
    """The folder whose replies the command would use. It is left as it is."""
    options = plan.run.options
    folder = Path(options.output).expanduser() if options.output else None
    if options.output is None:
        folder = next(unfinished(*_default_folder(plan)), None)
    if folder and _starts_again(plan, folder):
        folder = None
    _identify(plan, folder)
    return folder if folder and (options.cache or (folder / FILE_NAME).exists()) else None


def _keep_failed_controls(plan: Plan, folder: Path) -> None:
    """To drop `--controls` must not clear a judge that the folder's run refused."""
    earlier = controls_in(provenance_in(folder))
    for task in plan.tasks:
        if task.spec.controls and task.name not in plan.controls and objection(task.name, earlier):
            plan.controls[task.name] = Controls(plan.run.options.seed)


def _default_folder(plan: Plan) -> tuple[str, dict[str, Any], Fingerprint]:
    name = safe_name("+".join(dict.fromkeys(task.spec.name for task in plan.tasks)))
    return name, command_of(plan, Path("runs", name)), partial(fingerprint_of, plan)


def _starts_again(plan: Plan, folder: Path) -> bool:
    options = plan.run.options
    has_own_replies = bool(plan.run.models) or not options.cache
    if not has_own_replies or options.reuse_answers:
        return False
    recorded = models_in(provenance_in(folder))
    if recorded and not {app.identity for app in plan.run.apps} <= {
        m["endpoint"] for m in recorded
    }:
        return True  # a function's code has changed
    # A run that only lacks some cases can be finished, but not with other data.
    return is_finished(folder) or has_ended_on_other_input(folder, partial(fingerprint_of, plan))


def _identify(plan: Plan, folder: Path | None) -> str:
    """The id of the run that this goes on with, if `folder` holds one, or else a new id."""
    earlier = id_in(folder) if folder else None
    run_id = uuid4().hex if earlier is None else earlier
    for model in plan.run.models:
        model.run_id, model.reuses = run_id, plan.run.options.reuse_answers
    if plan.run.models and earlier is not None and not plan.run.options.reuse_answers:
        plan.run.reporter.say(
            f"This goes on with the run in {folder}, and keeps the answers that "
            f"{listed(model.name for model in plan.run.models)} gave there. To ask for them all "
            "again, name a new --output."
        )
    return run_id

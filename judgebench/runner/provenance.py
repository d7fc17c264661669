"""Describe a run: what makes it the same run, and what it takes to reproduce it."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from judgebench.engine.endpoint import Endpoint
from judgebench.engine.tally import Tally
from judgebench.folders import has_files
from judgebench.options.kinds import Named
from judgebench.records.results import JudgeFacts, Provenance, TaskFacts
from judgebench.runner.app import App
from judgebench.runner.check import FunctionCheck
from judgebench.runner.compiling import TaskSetup
from judgebench.runner.loaded_task import LoadedTask
from judgebench.runner.planning import Plan
from judgebench.runner.rehearsal import sends_the_same
from judgebench.saved.versions import versions
from judgebench.task.compiled import CompiledTask
from judgebench.task.layers import VARIANTS
from judgebench.task.spec import Prompt, TaskSpec

_IN_EVERY_COMMAND = {
    *("task", "answers", "data", "model", "model_args", "judge", "judge_args", "overrides"),
    *("baseline", "repeats", "seed"),
}


def command_of(plan: Plan, folder: Path) -> dict[str, Any]:
    """What was asked for. A folder takes only runs that agree on all of this."""
    options = plan.run.options

    def placed(source: object) -> str:  # relative, so that a project can be moved as a whole
        text = str(source)
        with suppress(ValueError):  # another drive
            return (
                os.path.relpath(Path(text).resolve(), folder.resolve()) if has_files(text) else text
            )
        return text

    models = [[_with_alias(model), model.params] for model in plan.run.models]
    # Every run.json has these, in this order. The name of a pending batch job depends on that.
    command = {
        "tasks": [task.name for task in plan.tasks],
        "answers": {name: placed(source) for name, source in options.answer_files.items()},
        "data": options.data and placed(options.data),
        "model": models if models[1:] else next(iter(models), None),
        "judges": [[judge.name, judge.params] for judge in plan.run.judges],
        "--set": json.loads(json.dumps(options.settings, default=str)),
        "--full": False,
        "baseline": options.baseline,
        "repeats": options.repeats,
        "seed": options.seed,
        "--upstream-rules": False,
        "--stop-when-decided": False,
    }
    given = {one.name: (one, value) for one, value in options.given() if one.record == "identity"}
    others = (given[f.name] for f in fields(options) if f.name in given.keys() - _IN_EVERY_COMMAND)
    return command | {one.flag: value for one, value in others}


def fingerprint_of(plan: Plan, earlier: Provenance) -> str:
    """Changes with anything that could change a judgment: data, prompts, judges and limits.

    `earlier` is of the run to resume. An asset that has only moved, or a prompt that was rewritten
    but sends the same messages, does not change the fingerprint of that run.
    """
    specs = (facts["spec"] for facts in earlier.get("tasks", {}).values())
    assets = (asset for spec in specs for asset in spec["assets"].values())
    addresses = {asset["sha256"]: asset["url"] for asset in assets if isinstance(asset, dict)}
    tasks = []
    for task in plan.tasks:
        # Without defaults, so that a field which a later version adds changes nothing.
        spec = _as_before(task, earlier).model_dump(
            exclude={*VARIANTS, "published", "controls"}, exclude_defaults=True
        )
        for asset in spec.get("assets", {}).values():
            if isinstance(asset, dict):
                asset["url"] = addresses.get(asset["sha256"], asset["url"])
        tasks.append([_by_content(spec, task.inputs), sorted(task.inputs.values()), task.size])
    judges = [one.identity for one in (*plan.run.judges, *plan.run.models)]
    options = plan.run.options
    whole = [tasks, judges, options.ids, options.cache]
    if options.where or options.limit:
        whole += ([item.id for item in task.items] for task in plan.tasks if task.part)
    whole += filter(None, [options.where])  # it may choose among several rows of one id
    return sha256(json.dumps(whole, sort_keys=True, default=str).encode()).hexdigest()


def _as_before(task: LoadedTask, earlier: Provenance) -> TaskSpec:
    facts = earlier.get("tasks", {}).get(task.name)
    if not facts or not (saved := facts["spec"].get("prompt")) or not task.spec.prompt:
        return task.spec
    prompt = Prompt.model_construct(**saved)
    is_same = prompt.model_dump() != task.spec.prompt.model_dump() and sends_the_same(task, prompt)
    return task.spec.model_copy(update={"prompt": prompt}) if is_same else task.spec


def _by_content(value: Any, checksums: Mapping[str, str]) -> Any:
    """A file counts by its content, so that moving a project or an install changes nothing."""
    if isinstance(value, dict):
        return {key: _by_content(inner, checksums) for key, inner in value.items()}
    if isinstance(value, list):
        return [_by_content(inner, checksums) for inner in value]
    return checksums.get(value, value) if isinstance(value, str) else value


def provenance_of(plan: Plan, tally: Tally) -> Provenance:
    run, options = plan.run, plan.run.options
    judges = [judge.name for judge in run.judges] if options.named_judges else []
    models: Any = [
        Named(named.name, one.function.reference if isinstance(one, App) else one.name)
        for named, one in zip(options.models, run.models, strict=False)
    ]
    checks = {
        one.name: one.function.reference if isinstance(one, FunctionCheck) else given
        for one, given in zip(run.checks, (options.checks or {}).values(), strict=True)
    }
    named = replace(options, judge=judges, model=models, checks=checks)
    described = [_app(one) if isinstance(one, App) else _endpoint(one, tally) for one in run.models]
    tasks = {task.name: _task(task) for task in plan.tasks}
    for stopping in plan.early_stops:
        for task in stopping.tasks:
            tasks[task.name] |= stopping.facts(task)
    for name, pilot in plan.pilots.items():
        tasks[name]["cascade"] = pilot.facts
    for name, controls in plan.controls.items():
        tasks[name]["controls"] = controls.graded
    if plan.checking:
        tasks[plan.checking.task.name]["uses_scores"] = plan.checking.uses_scores
    return {
        "command": f"judgebench run {named.as_flags()}",
        "started": plan.started.isoformat(),
        **({"git": plan.commit} if plan.commit else {}),
        "tasks": tasks,
        **({"groups": dict(plan.groups)} if plan.groups else {}),
        "judges": [_endpoint(judge, tally) for judge in run.judges],
        "judge_was_named": bool(options.named_judges),
        "model": described[0] if described else None,
        **({"models": described} if described[1:] else {}),
        "card": _cards(run.tasks),
        "repeats": options.repeats,
        "limit": options.limit,
        "seed": options.seed,
        "seed_in_keys": any(endpoint.seed for endpoint in run.endpoints),
        "upstream_rules": options.upstream_rules,
        "batch": options.batch,
        "executor": options.executor,
        "versions": versions(),
        "warnings": list(run.reporter.warnings),
    }


def _cards(tasks: Sequence[TaskSetup]) -> dict[str, Any] | None:
    """The tasks that each judge runs alone, if there are several. A judge's card sums them up."""
    tests = [task for task in tasks if not task.compiled.spec.panel and task.asks]
    if len({task.compiled.spec.name for task in tests}) < 2:
        return None
    judges: dict[str, dict[str, list[str]]] = {}
    for task in tests:
        judges.setdefault(task.setups[0].name, {"tasks": []})["tasks"].append(task.name)
    return {"judges": judges, "sample": any(task.is_sample for task in tests)}


def _task(task: LoadedTask) -> TaskFacts:
    setup, spec = task.setup, _spec(task.setup.compiled)

    def changes(variant: CompiledTask) -> dict[str, Any]:
        return {key: value for key, value in _spec(variant).items() if value != spec[key]}

    variants = zip(setup.setups, setup.variants, strict=True)
    return {
        "version": task.spec.version,
        "sample": setup.is_sample,
        "has_full": _has_published_answers(task),
        "is_subset": bool(task.part),
        **({"part": task.part} if task.part else {}),
        "cases": task.size,
        "cases_by_model": task.sizes_by_model(),
        "answers_per_case": setup.protocol.answers_per_case,
        "answers": dict(task.answers),
        "published": dict(task.published),
        **({"samples": task.numbered_samples} if task.samples else {}),
        **({"unplaced": list(task.unplaced)} if task.unplaced else {}),
        **({"inputs": list(task.read_columns)} if task.read_columns else {}),
        "checksums": setup.files.checksums,
        "spec": spec,
        "by_judge": {own.name: changes(variant) for own, variant in variants if own.protocol.asks},
        "upstream": changes(setup.upstream),
    }


def _has_published_answers(task: LoadedTask) -> bool:
    if task.spec.full is None:
        return bool(task.spec.cases)
    return bool((task.spec.full.get("cases") or {}).get("source"))


def _spec(task: CompiledTask) -> dict[str, Any]:
    return task.spec.model_dump(mode="json", exclude={*VARIANTS, "published"})


def _with_alias(model: Endpoint | App) -> str:
    return str(Named(model.alias if isinstance(model, Endpoint) else "", model.name))


def _app(app: App) -> JudgeFacts:
    return {"name": app.name, "endpoint": app.identity, "arguments": dict(app.params)}


def _endpoint(endpoint: Endpoint, tally: Tally) -> JudgeFacts:
    seen = tally.seen[endpoint.address]
    price = vars(endpoint).get("price")  # looked up only if a call needed it
    return {
        "name": endpoint.name,
        "endpoint": endpoint.backend.identity,
        "served": dict(seen.served),
        "arguments": dict(endpoint.params),
        "params_sent": seen.params,
        "reasoning": {"replies": seen.reasoned, "tokens": seen.reasoning_tokens},
        "price": price and {k: v for k, v in asdict(price).items() if k != "long_prompt"},
    }

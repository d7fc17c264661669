"""Turn `--judge` and `--model`, with their arguments, into endpoints."""

import re
from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from typing import Any

from judgebench.engine.endpoint import Endpoint, Limits
from judgebench.errors import InputError, suggest
from judgebench.hooks.backend import Backend, BatchBackend
from judgebench.hooks.registry import Registry, parameters_of
from judgebench.options import RunOptions
from judgebench.options.kinds import merged_arguments, parse_arguments
from judgebench.records.arguments import many
from judgebench.records.cases import TIE
from judgebench.records.results import FUNCTION
from judgebench.runner.app import App
from judgebench.runner.functions import Loader
from judgebench.task.spec import Sampling

_LIMITS = [field.name for field in fields(Limits)]
_OTHER_PARAMS = ("max_completion_tokens", "response_format", "seed", "top_k", "min_p", "verbosity")
_MAKERS = {"openai": r"gpt-(?!oss)|o\d", "anthropic": "claude", "gemini": "gemini"}


def judge_endpoints(options: RunOptions, registry: Registry) -> list[Endpoint]:
    judges = options.named_judges or ["embedded"]
    endpoints = [
        _endpoint(judge, arguments, "--judge-args", options, registry)
        for judge, arguments in zip(
            judges, for_each_judge(options.judge_args, len(judges)), strict=True
        )
    ]
    if len({endpoint.name for endpoint in endpoints}) < len(endpoints):
        raise InputError("a judge is named twice. To ask one several times, use --repeats.")
    return endpoints


def for_each_judge(judge_args: object, judges: int, noun: str = "judge") -> list[dict[str, Any]]:
    given = many(judge_args)
    if judges == 1 or len(given) <= 1:
        return [merged_arguments(given, f"--{noun}-args")] * judges
    if len(given) != judges:
        raise InputError(f"give --{noun}-args once for all {noun}s, or once for each.")
    return list(map(parse_arguments, given))


def models_of(options: RunOptions, registry: Registry, loader: Loader) -> list[Endpoint | App]:
    models: dict[str, Endpoint | App] = {}
    arguments = for_each_judge(options.model_args, max(len(options.models), 1), "model")
    for named, given in zip(options.models, arguments, strict=False):
        choice = named.model
        made: Endpoint | App
        if isinstance(choice, Backend) or not (callable(choice) or choice.startswith(FUNCTION)):
            made = writing_endpoint(choice, given, "--model", options, registry)
            made.alias = named.name
        else:
            function = loader.function(choice, "--model")
            made = App(function, named.name or function.name, given)
        if made.label in (*models, *options.answer_files, TIE):
            other = options.answer_files.get(made.label, "another --model")
            raise InputError(
                f"--model and {other} are both named {made.label!r}. Give one another name, as in "
                f"--model NAME={made.function.reference if isinstance(made, App) else made.name}"
            )
        models[made.label] = made
    return list(models.values())


def writing_endpoint(
    choice: str | Backend, arguments: object, flag: str, options: RunOptions, registry: Registry
) -> Endpoint:
    """For `--model` or `--writer`, which is the `flag`."""
    given = merged_arguments(arguments, f"{flag}-args")
    endpoint = _endpoint(choice, given, f"{flag}-args", options, registry)
    if not endpoint.backend.writes:
        raise InputError(f"{flag} {endpoint.name} cannot write. Name a chat model.")
    return endpoint


def _endpoint(
    choice: str | Backend,
    arguments: Mapping[str, Any],
    flag: str,
    options: RunOptions,
    registry: Registry,
) -> Endpoint:
    given = dict(arguments)
    limits = _limits({name: given.pop(name) for name in _LIMITS if name in given}, flag)
    if isinstance(choice, Backend):
        name, backend, rebuild = choice.name or choice.identity, choice, partial(_same, choice)
        _check_params(given, [], flag)
        seeds_itself = False
    else:
        name, component = _component(choice, given, flag, registry)
        backend = registry.build("backend", component, {"seed": options.seed})
        if "model" in component and backend.identity is getattr(type(backend), "identity", ""):
            backend.identity += f" {component['model']}"  # or its models would share replies
        rebuild = partial(_rebuilt, component, options.seed, options.plugins)
        seeds_itself = "seed" in parameters_of(registry.factory("backend", component["name"]))
    if options.batch and not isinstance(backend, BatchBackend):
        raise InputError(f"{name} has no batch jobs. Drop --batch.")
    if options.executor:
        executor = merged_arguments(options.executor_args, "--executor-args")
        executor["name"] = options.executor
        backend = registry.build("executor", executor, {}).place(backend, rebuild)
    seed = options.seed if backend.writes and not seeds_itself else 0
    return Endpoint(name, backend, given, limits, flag, _sets_limit(given, flag, options), seed)


def _sets_limit(params: Mapping[str, Any], flag: str, options: RunOptions) -> bool:
    section = "judge" if flag == "--judge-args" else "generation"
    for path, value in options.settings.items():
        names = [*path.split("."), *(value if isinstance(value, Mapping) else ())]
        if section in names and "max_tokens" in names and value is not None:
            return True
    return bool(params.get("max_tokens") or params.get("max_completion_tokens"))


def _component(
    choice: str, given: dict[str, Any], flag: str, registry: Registry
) -> tuple[str, dict[str, Any]]:
    """Take the backend's own options out of `given`, leaving the parameters for its calls."""
    kind, _, model = choice.partition("/")
    if ".py:" in choice and flag == "--model-args":
        raise InputError(f"to name a function, write --model {FUNCTION}{choice}")
    if (
        not get_close_matches(kind.lower(), known := registry.providers("backend"))
        and kind not in known
    ):
        raise InputError(
            f"there is no backend named {kind!r}. {suggest(kind, known)} "
            f"Write BACKEND/NAME, such as {_example(choice, flag)}"
        )
    accepted = parameters_of(registry.factory("backend", kind))
    if not model and "model" in accepted and accepted["model"].default is accepted["model"].empty:
        raise InputError(f"name a model: {flag.removesuffix('-args')} {kind}/NAME")
    if not given.get("base_url", True):  # after an unset variable, the default would get the data
        raise InputError(
            f"base_url in {flag} is empty. Give an address, or leave it out to use the default."
        )
    component = {name: given.pop(name) for name in accepted if name in given and name != "model"}
    component.update({"name": kind, "model": model} if model else {"name": kind})
    _check_params(given, list(accepted), flag)
    return f"{kind}/{model}" if model else kind, component


def _example(choice: str, flag: str) -> str:
    """It must not send the user's data to a provider that they did not mean."""
    option, name = flag.removesuffix("-args"), choice.rpartition("/")[2]
    for backend, models in _MAKERS.items():
        if re.match(models, name.lower()):
            return f"{option} {backend}/{name}"
    return f"{option} openai/MODEL {flag} base_url=URL,api_key_env=NAME for any compatible server."


def _check_params(params: Mapping[str, Any], options: list[str], flag: str) -> None:
    """Unknown parameters go to the provider, but a typo such as `baseurl` must not."""
    known = [*Sampling.model_fields, *_OTHER_PARAMS]
    for name, value in params.items():
        if name in ("model", "messages", "n", "stream"):
            raise InputError(f"{flag} cannot set {name}.")
        if name not in known:
            close = get_close_matches(name, [*known, *options, *_LIMITS], 1, 0.85)
            close = close or [o for o in options if o == "base_url" and "://" in str(value)]
            if close:
                raise InputError(f"{flag} has no option {name!r}. Did you mean {close[0]}?")
    try:
        Sampling.model_validate(
            {k: v for k, v in params.items() if k in Sampling.model_fields and k != "stop"}
        )
    except ValueError as error:
        problem = error.errors()[0]  # type: ignore[attr-defined]
        raise InputError(f"{flag} {problem['loc'][0]}: {problem['msg']}.") from None


def _limits(given: Mapping[str, Any], flag: str) -> Limits:
    for name, value in given.items():
        if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
            raise InputError(f"{flag} {name} must be a number, 0 or more, not {value!r}.")
    if ("input_price" in given) != ("output_price" in given):
        raise InputError(
            f"{flag} needs both input_price and output_price, in $ per million tokens."
        )
    return Limits(**given)


def _same(backend: Backend) -> Backend:
    return backend


def _rebuilt(component: Mapping[str, Any], seed: int, plugins: Any) -> Backend:
    backend: Backend = Registry(print, plugins).build("backend", component, {"seed": seed})
    return backend

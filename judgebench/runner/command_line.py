"""The command that makes a run again. A judge from JUDGEBENCH_JUDGE is spelt out."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from judgebench.records.arguments import many
from judgebench.records.secrets import refuse_secret_arguments, refuse_secret_settings
from judgebench.runner.endpoints import parse_arguments
from judgebench.runner.options import Options

_ARGUMENTS = ("model_args", "judge_args", "executor_args")
_FLAGS = (
    *("data", "full", "baseline", "limit", "ids", "repeats", "seed", "include_path", "assets"),
    *("upstream_rules", "allow_missing", "stop_when_decided", "batch", "executor", "gate"),
    *("keep_thinking", "with_published", "samples", "reuse_answers"),
)


def refuse_secrets(options: Options) -> None:
    """The whole command is saved, with any argument that was overridden or is not used."""
    for name in _ARGUMENTS:
        for arguments in many(getattr(options, name)):
            refuse_secret_arguments(parse_arguments(arguments), _flag(name))
    refuse_secret_settings(options.overrides, "--set")


def command_line(options: Options, judges: Sequence[str], model: str | None) -> str:
    words = ["judgebench", "run", "--task", ",".join(options.tasks)]
    if files := options.answer_files:
        words += ["--answers", *(f"{name}={source}" for name, source in files.items())]
    words += ["--model", model] if model else []
    words += ["--judge", *judges] if judges else []
    for name in _ARGUMENTS:
        for arguments in many(getattr(options, name)):
            pairs = arguments if isinstance(arguments, str) else ",".join(_settings(arguments))
            words += [_flag(name), pairs]
    words += ["--set", *_settings(options.overrides)] if options.overrides else []
    defaults = {field.name: field.default for field in fields(Options)}
    for name in _FLAGS:
        if (value := getattr(options, name)) is True:
            words.append(_flag(name))
        elif value and value != defaults[name]:
            words += [word for each in many(value) for word in (_flag(name), str(each))]
    return shlex.join(words)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _settings(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        yield f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"

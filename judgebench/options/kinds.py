"""The kinds of value that options take: how each is typed, checked, and written in a command."""

import json
import operator
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from judgebench.data.hub import dataset_name
from judgebench.data.memory import MemoryRows, are_rows
from judgebench.errors import InputError, suggest
from judgebench.folders import AS_ONE_MODEL, has_files, is_several, name_of
from judgebench.hooks.backend import Backend
from judgebench.records.arguments import many
from judgebench.records.cases import TIE
from judgebench.records.results import FUNCTION
from judgebench.records.secrets import refuse_secret_arguments, refuse_secret_settings

Arguments = str | Mapping[str, Any]

_UNNAMED_MODEL = "model"
_ROW_COLUMNS = {"question", "answer", "messages", "prompt", "completion"}
_SOURCE_FIELDS = ("questions", "references", "cases")
_TEMPLATE_FIELDS = (".user", ".system", "cases.answers", "cases.label")
_QUOTE_BRACKET_OR_COMMA = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{},]')


def _unchanged(value: Any, _flag: str) -> Any:
    return value


def _flag_for_each(flag: str, value: Any) -> list[str]:
    values = many(value) if isinstance(value, list | tuple) else [value]
    return [word for one in values for word in (flag, str(one))]


def _flag_once(flag: str, value: Any) -> list[str]:
    return [flag, *map(str, many(value))]


def _flag_with_pairs(flag: str, values: Mapping[str, Any]) -> list[str]:
    return [flag, *_pairs(values)]


def _pairs(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        is_text = isinstance(value, str | MemoryRows)
        yield f"{key}={value if is_text else json.dumps(value, default=str)}"


@dataclass(frozen=True)
class Kind:
    argument: Mapping[str, Any] | None
    """The keywords for `add_argument`. With None, the option has no flag."""
    check: Callable[[Any, str], Any] = _unchanged
    """Takes a value and its flag. Returns the value to keep, which must pass the check too."""
    words: Callable[[str, Any], list[str]] = _flag_for_each
    """Takes the flag and a value. Returns the words of a command line that give that value."""
    format: str = "g"
    """How the help shows a default that is a number."""
    moved: Callable[[Any, Path], Any] = lambda value, _: value
    """Takes a checked value from a config file, and the folder that its paths start from."""

    @property
    def takes_text(self) -> bool:
        return self.check in (_unchanged, names)


class Written(str):
    """A text from a config file, which knows its line and its folder."""

    where: str
    folder: Path

    def __new__(cls, text: str, where: str = "", folder: Path = Path()) -> "Written":
        made = super().__new__(cls, text)
        made.where, made.folder = where, folder
        return made


@dataclass(frozen=True)
class Named:
    """One `--model`. Its `name` is empty unless the user chose one."""

    name: str
    model: Any

    def __str__(self) -> str:
        return f"{self.name}={self.model}" if self.name else str(self.model)


def text(metavar: str) -> Kind:
    return Kind({"metavar": metavar})


def paths(kind: Kind) -> Kind:
    """As `kind`, for files or folders."""
    return replace(kind, moved=_in_folder)


def _in_folder(value: Any, folder: Path) -> Any:
    """Anything that is no path, such as rows or an address, stays as it is."""
    if isinstance(value, Mapping):
        return {name: _in_folder(one, folder) for name, one in value.items()}
    if isinstance(value, list):
        return [_in_folder(one, folder) for one in value]
    is_path = isinstance(value, str) and not re.match(r"asset:|\w+://|$", value)
    return str(folder / Path(value).expanduser()) if is_path else value


def _path(text: str) -> str:
    """A command or a config file that was written on Windows works elsewhere too."""
    return text if os.sep == "\\" or has_files(text) else text.replace("\\", "/")


def _function_in_folder(value: Any, folder: Path) -> Any:
    """`python/FILE.py:FUNCTION`, or a local model such as `hf/./checkpoint`."""
    if isinstance(value, Named):
        return replace(value, model=_function_in_folder(value.model, folder))
    if isinstance(value, Mapping):
        return {name: _function_in_folder(one, folder) for name, one in value.items()}
    if isinstance(value, list):
        return [_function_in_folder(one, folder) for one in value]
    if found := re.fullmatch(rf"({FUNCTION})(.+\.py)(:.+)", str(value)):
        text = found[1] + _in_folder(found[2], folder) + found[3]
        return Written(text, value.where, folder) if isinstance(value, Written) else text
    backend, _, name = str(value).partition("/")
    is_local = backend in ("hf", "reward") and name and (folder / name).is_dir()
    return f"{backend}/{(folder / name).resolve()}" if is_local and folder != Path() else value


def _tasks_in_folder(tasks: list[str], folder: Path) -> list[str]:
    return [_in_folder(x, folder) if x.lower().endswith((".yaml", ".yml")) else x for x in tasks]


def _settings_in_folder(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    from judgebench.task.catalog import path_fields

    moved = {}
    for path, value in settings.items():
        keys = [*path.split("."), *["source"] * (path in _SOURCE_FIELDS and isinstance(value, str))]
        whole = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
        for _, holder, key in path_fields(whole):
            holder[key] = _in_folder(holder[key], folder)
        moved[path] = reduce(operator.getitem, keys, whole)
    return moved


def each(metavar: str) -> Kind:
    """A list, with one value after each flag."""
    return Kind({"metavar": metavar, "action": "append"})


def several(metavar: str, check: Callable[[Any, str], Any] = _unchanged) -> Kind:
    """A list, with any number of values after the flag."""
    return Kind({"metavar": metavar, "nargs": "+"}, check, _flag_once)


def names(value: Any, _flag: str = "") -> list[str]:
    """Split each text at commas, and return the distinct names."""
    found = (name.strip() for one in many(value) for name in str(one).split(","))
    return list(dict.fromkeys(filter(None, found)))


def choices(metavar: str, known: tuple[str, ...]) -> Kind:
    """One or more of these names."""

    def check(value: Any, flag: str) -> list[str]:
        for name in names(value) or [""]:
            if name not in known:
                raise InputError(f"{flag} has no {name!r}. {suggest(name, known)}")
        return names(value)

    return several(metavar, check)


def whole(least: int) -> Kind:
    def check(value: Any, flag: str) -> int:
        if not isinstance(value, Integral):
            raise InputError(f"{flag} must be a whole number, not {value!r}.")
        if int(value) < least:
            limit = f"at least {least}" if least else "0 or more"
            raise InputError(f"{flag} must be {limit}, not {value}.")
        return int(value)

    return Kind({"metavar": "N", "type": int}, check)


def amount(unit: str) -> Kind:
    def check(value: Any, flag: str) -> float:
        if not (isinstance(value, Real) and float(value) >= 0):
            raise InputError(f"{flag} must be 0 or more, not {value!r}.")
        return float(value)

    return Kind({"metavar": unit, "type": float}, check)


def _switch(value: Any, flag: str) -> bool:
    if value not in (True, False):
        raise InputError(f"{flag} takes True or False, not {value!r}.")
    return bool(value)


def _expression(value: Any, flag: str) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"{flag} takes an expression, such as 'latency < 2', not {value!r:.60}.")
    return value.strip()


def _share(value: Any, flag: str) -> float:
    with suppress(ValueError):
        share = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
        if 0 <= share <= 1:
            return share
    raise InputError(f"{flag} must be a share, such as 5% or 0.05, not {value!r}.")


def _models(value: Any, flag: str) -> list[Named]:
    if isinstance(value, Mapping):
        return [Named(str(name), _models(one, flag)[0].model) for name, one in value.items()]
    found = []
    for one in value if isinstance(value, list | tuple) else [value]:
        if not (isinstance(one, str | Backend | Named) or callable(one)):
            raise InputError(
                f"{flag} takes BACKEND/NAME, a function or a Backend, not {one!r:.60}."
            )
        if isinstance(one, str) and (named := re.fullmatch(r"([^/=]+)=(.+)", one)):
            one = Named(named[1], named[2])
        if one != "":
            found.append(one if isinstance(one, Named) else Named("", one))
    return found


def _checks(value: Any, flag: str) -> dict[str, Any]:
    """By name, an expression or a function."""

    def pair(one: Any) -> tuple[str, Any]:
        if callable(one):
            return getattr(one, "__name__", ""), one
        if not (found := re.fullmatch(r"\s*([^=]+?)\s*=(?!=)\s*(.*)", str(one), re.S)):
            raise InputError(
                f"{flag} takes NAME=TEST, such as 'quick=latency < 2', not {one!r:.60}."
            )
        return found[1], found[2]

    checks = without_conflicts(
        value.items() if isinstance(value, Mapping) else map(pair, many(value)), flag
    )
    for name, test in checks.items():
        if not re.fullmatch(r"[^\W\d][\w-]*", str(name)):
            raise InputError(
                f"{flag}: {name!r} cannot be the name of a check. Use letters, digits and _, as in "
                "'quick=latency < 2'."
            )
        if not (callable(test) or (isinstance(test, str) and test.strip())):
            raise InputError(
                f"{flag}: {name} needs an expression or a function, not {test!r:.60}. In YAML, put "
                "an expression in quotes if it starts with [ or {, or holds ': '."
            )
    return checks


def _flag_for_each_pair(flag: str, values: Mapping[str, Any]) -> list[str]:
    return _flag_for_each(flag, list(_pairs(values)))


def _rating(value: Any, flag: str) -> Mapping[str, float]:
    if isinstance(value, Mapping):
        return value
    model, _, rating = str(value).rpartition("=")
    try:
        return {model: float(rating)}
    except ValueError:
        raise InputError(f"{flag}: write MODEL=RATING, not {value!r}.") from None


class _NamedRows(MemoryRows):
    def __str__(self) -> str:
        return self.source


def _file_or_rows(value: Any, name: str) -> str | MemoryRows:
    if isinstance(value, str | os.PathLike):
        return _path(os.fspath(value))
    return value if isinstance(value, MemoryRows) else _NamedRows(value, name.lstrip("-"))


def _answers(answers: Any, _flag: str) -> Mapping[str, str | MemoryRows]:
    """The file or the rows of each model."""
    if isinstance(answers, list | tuple | str | Mapping) and not answers:
        raise InputError("answers is empty, so there is nothing to grade.")
    if are_rows(answers):
        answers = {_UNNAMED_MODEL: answers}
    if isinstance(answers, Mapping):
        if len(answers.keys() & _ROW_COLUMNS) > 1 and not all(map(_is_source, answers.values())):
            raise InputError(
                "answers is a dict of models, but this one looks like a row or like columns. "
                "Pass a list of dicts, or pandas.DataFrame(columns)."
            )
        return _by_name((str(name), _file_or_rows(one, str(name))) for name, one in answers.items())
    for one in many(answers):
        if not isinstance(one, str | os.PathLike):
            raise InputError('name each model\'s rows, as in answers={"old": rows, "new": others}.')
        is_file = _is_source(one) or _is_source(str(one).partition("=")[2])
        if not is_file and (len(str(one)) > 255 or "\n" in str(one)):
            raise InputError(
                f"answers holds the text {one!r:.40}, which is no file. Pass rows, such as "
                '[{"question": "…", "answer": "…"}].'
            )
    return named_files(many(answers))


def _is_source(value: Any) -> bool:
    if isinstance(value, str | os.PathLike):
        return str(value).startswith("hf://") or has_files(_path(os.fspath(value)))
    return are_rows(value)


def named_files(arguments: Iterable[object]) -> dict[str, str]:
    """Name each `FILE` by its stem or its folder, and each `NAME=FILE` as it says."""
    from judgebench.data.rows import stem

    def name_and_file(argument: str) -> tuple[str, str]:
        if argument.startswith("hf://"):
            return dataset_name(argument), argument
        name, equals, file = argument.partition("=")
        if equals and not _is_source(argument):
            return name, _path(file)
        file = _path(argument)
        return name_of(file) if is_several(file) else stem(file), file

    return _by_name(name_and_file(str(argument)) for argument in arguments)


def _by_name(named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for name, source in named:
        if name in sources or name in ("", TIE):
            clash = f"would name both {sources[name]} and" if name in sources else ""
            raise InputError(
                f"the model name {name!r} {clash or 'cannot be used for'} {source}. "
                f"Choose another: --answers {shlex.quote(f'NAME={source}')}"
                + f"\n{AS_ONE_MODEL}"
                * bool(clash)
            )
        sources[name] = source
    return sources


def _settings(value: Any, flag: str) -> dict[str, Any]:
    """Values by dotted path, from a dict or from `KEY=VALUE` texts."""
    pairs = value.items() if isinstance(value, Mapping) else (_setting(s) for s in many(value))
    settings = without_conflicts(pairs, flag)
    for path, one in settings.items():
        if (path in _SOURCE_FIELDS or path.endswith(".source")) and are_rows(one):
            settings[path] = _file_or_rows(one, path)
    refuse_secret_settings(settings, flag)
    return settings


def _setting(setting: str) -> tuple[str, Any]:
    from judgebench.task.yaml_file import parse_yaml, plain_scalar

    key, equals, text = setting.partition("=")
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as judge.temperature=0, not {setting!r}.")
    # Parse it as YAML only if it starts and ends with brackets or braces, and is no template.
    is_collection = text[:1] + text[-1:] in ("[]", "{}") and not text.startswith(("{{", "{%"))
    if is_collection and not key.endswith(_TEMPLATE_FIELDS):
        return key, parse_yaml(text, f"--set {key}")[0]
    return key, plain_scalar(text) if text else text


def without_conflicts(pairs: Iterable[tuple[str, Any]], flag: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values and values[key] != value:
            raise InputError(f"{flag} gives {key} two different values. Keep one.")
        values[key] = value
    return values


def _arguments(value: Any, flag: str) -> Any:
    """Refuse secrets in every argument, since even unused ones are saved with the results."""
    for arguments in many(value):
        refuse_secret_arguments(parse_arguments(arguments), flag)
    return value


def _argument_words(flag: str, value: Any) -> list[str]:
    texts = [one if isinstance(one, str) else ",".join(_pairs(one)) for one in many(value)]
    return _flag_for_each(flag, texts)


def merged_arguments(value: Any, flag: str) -> dict[str, Any]:
    """The arguments of a flag that may have been given several times."""
    pairs = (pair for arguments in many(value) for pair in parse_arguments(arguments).items())
    return without_conflicts(pairs, flag)


def parse_arguments(arguments: Arguments) -> dict[str, Any]:
    """Read `k=v,k=v`. A value may be JSON, and a key given twice makes a list."""
    from judgebench.task.yaml_file import plain_scalar

    if not isinstance(arguments, str):
        return dict(arguments)
    values: dict[str, list[Any]] = {}
    for piece in filter(str.strip, _split_at_commas(arguments)):
        key, equals, text = map(str.strip, piece.partition("="))
        if not equals or not key:  # the piece is not shown: it might be a secret
            raise InputError("write arguments as NAME=VALUE,NAME=VALUE, with lists as JSON.")
        try:
            value = json.loads(text) if text.startswith(("[", "{", '"')) else plain_scalar(text)
        except ValueError as error:
            raise InputError(f"the value of {key} is not valid JSON: {error}.") from None
        values.setdefault(key, []).append(value)
    return {key: given[0] if len(given) == 1 else given for key, given in values.items()}


def _split_at_commas(text: str) -> Iterator[str]:
    start = depth = 0
    for mark in _QUOTE_BRACKET_OR_COMMA.finditer(text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if mark[0] == "," and depth == 0:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


PYTHON_ONLY = Kind(None)
SWITCH = Kind({"action": "store_const"}, _switch, lambda flag, _: [flag])
EXPRESSION = Kind({"metavar": "EXPR"}, _expression)
SHARE = Kind({"metavar": "SHARE"}, _share, format=".0%")
RATING = Kind({"metavar": "MODEL=RATING"}, _rating, _flag_with_pairs)
TASKS = Kind(
    {"metavar": "TASK", "nargs": "+"},
    names,
    lambda flag, all_: [flag, ",".join(all_)],
    moved=_tasks_in_folder,
)
JUDGES = replace(several("BACKEND/NAME"), moved=_function_in_folder)
MODELS = replace(several("[NAME=]BACKEND/NAME", _models), moved=_function_in_folder)
CHECKS = Kind(each("NAME=TEST").argument, _checks, _flag_for_each_pair, moved=_function_in_folder)
FILE_OR_ROWS = paths(Kind({"metavar": "FILE"}, _file_or_rows))
ANSWERS = paths(Kind({"metavar": "[NAME=]FILE", "nargs": "+"}, _answers, _flag_with_pairs))
SETTINGS = Kind(
    {"metavar": "KEY=VALUE", "nargs": "+"}, _settings, _flag_with_pairs, moved=_settings_in_folder
)
ARGUMENTS = Kind({"metavar": "K=V,…", "action": "append"}, _arguments, _argument_words)

"""`--config`: the options of `run`, saved in a YAML file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judgebench.errors import InputError, suggest
from judgebench.options.declaring import Option, Options, declared
from judgebench.options.kinds import Written
from judgebench.task.yaml_file import parse_yaml
from judgebench.terminal import warn
from judgebench.text_files import open_text


def read_config(path: Path, cls: type[Options], replaced: Mapping[str, Any]) -> dict[str, Any]:
    """Its values, without those in `replaced`. Its paths are made to start from its folder."""
    with open_text(path, warn) as file:
        data, origins = parse_yaml(file.read(), str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: a config file holds options, such as `data: questions.csv`.")
    options = {k: one for k, one in declared(cls).items() if one.flags and k != "config"}
    values = {}
    for name, value in data.items():
        where = origins[name,]
        if name not in options:
            by_flag = {flag.lstrip("-"): k for k, one in options.items() for flag in one.flags}
            hint = f"Write {by_flag[name]}." if name in by_flag else suggest(name, options)
            raise InputError(f"{where}: `run` has no option {name!r}. {hint}")
        if name in replaced or value is None:
            continue
        if name == "checks" and isinstance(value, dict):
            value = {
                k: Written(v, origins[name, k], path.parent) if isinstance(v, str) else v
                for k, v in value.items()
            }
        try:
            kind = options[name].kind
            values[name] = kind.moved(kind.check(_typed(value, options[name]), name), path.parent)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return values


def _typed(value: Any, option: Option) -> Any:
    """A flag's value is always text, or a list of texts. YAML's may be anything."""
    argument = option.kind.argument or {}
    if not option.kind.takes_text or (value is False and option.name == "output"):
        return value
    takes_several = "nargs" in argument or argument.get("action") == "append"
    for one in value if takes_several and isinstance(value, list) else [value]:
        if isinstance(one, bool) or not isinstance(one, str | int | float):
            kind = "a text, or a list of texts" if takes_several else "one text"
            raise InputError(f"{option.name} takes {kind}, but YAML read {one!r:.60}.")
    return list(map(str, value)) if isinstance(value, list) else str(value)

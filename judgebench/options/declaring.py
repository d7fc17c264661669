"""How an option is declared, and what follows from that: its flag, its keyword and its record."""

import inspect
import shlex
from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, wraps
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, Self, TypeVar, cast

from judgebench.errors import suggest
from judgebench.options.kinds import SWITCH, Kind

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner")
Result = TypeVar("Result")

REQUIRED = MISSING
INPUT, METHOD, CALLS, OUTPUT = _SECTIONS = ("input", "method", "calls and cost", "output")

Record = Literal["identity", "command", "nothing"]


@dataclass(frozen=True)
class Option:
    default: Any
    kind: Kind
    section: str
    help: str
    flags: tuple[str, ...]
    record: Record
    name: str = ""

    @property
    def flag(self) -> str:
        """What messages and recorded commands call it."""
        return next((flag for flag in self.flags if flag.startswith("--")), self.name)


def option(
    default: Any,
    kind: Kind,
    section: str,
    help: str,
    *,
    flags: str | None = None,
    record: Record = "identity",
) -> Any:
    """Declare a field of an `Options` class.

    `flags` are its spellings, if they are not just its name. With "", it is a positional argument.
    `record` is what a run folder keeps of it:

    - `identity`: it is in the recorded command, and a run with another value is another run.
    - `command`: it is in the recorded command, but a run may be resumed with another value.
    - `nothing`.
    """
    return field(default=default, metadata={Option: (kind, section, help, flags, record)})


@dataclass
class Options:
    """Every value is checked when it is given. `None` stands for the default."""

    reworded: ClassVar[Mapping[str, str]] = {}
    """Other help for options that a class inherits."""
    most_used: ClassVar[Sequence[str]] = ()
    """The options that `--help` leads with."""

    def __post_init__(self) -> None:
        for one in declared(type(self)).values():
            if (value := getattr(self, one.name)) is None and one.default is not REQUIRED:
                value = one.default
            if value is not one.default:
                value = one.kind.check(value, one.flag)
            setattr(self, one.name, value)

    @classmethod
    def of(cls, *values: Any, **keywords: Any) -> Self:
        """From the arguments of a call or a command."""
        return cls(*values, **keywords)

    @classmethod
    def add_flags(cls, parser: ArgumentParser) -> _ActionsContainer:
        """Add a flag for every option, in sections. Returns the section on output."""
        if cls.most_used:
            cls.lend_flags(parser.add_argument_group("most runs need only these"), *cls.most_used)
        groups = {section: parser.add_argument_group(section) for section in _SECTIONS}
        for one in declared(cls).values():
            if one.kind.argument is not None and one.name not in cls.most_used:
                _add_flag(groups[one.section], one)
        return groups[OUTPUT]

    @classmethod
    def lend_flags(cls, parser: _ActionsContainer, *names: str) -> None:
        """Add the flags of some options to another command."""
        for name in names:
            _add_flag(parser, declared(cls)[name])

    @classmethod
    def flag_values(cls, args: Namespace) -> dict[str, Any]:
        """The keywords that a parsed command line gives."""
        return {name: value for name, value in vars(args).items() if name in declared(cls)}

    def shared_with(self, other: type["Options"], **changes: Any) -> dict[str, Any]:
        """The values of the options that the other class has too, with any `changes`."""
        names = declared(type(self)).keys() & declared(other).keys()
        return {name: getattr(self, name) for name in names} | changes

    def given(self) -> Iterator[tuple[Option, Any]]:
        """The options that differ from their defaults, with their values."""
        for one in declared(type(self)).values():
            value = getattr(self, one.name)
            is_empty = isinstance(value, Sized) and not value
            if value != one.default and not is_empty:
                yield one, value

    def as_flags(self) -> str:
        """The flags of the options that are recorded."""
        recorded = ((one, value) for one, value in self.given() if one.record != "nothing")
        return shlex.join(w for one, value in recorded for w in one.kind.words(one.flag, value))


def _declared(cls: type[Options]) -> dict[str, Option]:
    """By name, in the order of `--help`: by section, and then a class's own before its bases'."""
    found = {}
    for one in fields(cls):
        if Option in one.metadata:
            kind, section, help, flags, record = one.metadata[Option]
            if flags is None:
                start = "--no-" if kind is SWITCH and one.default else "--"
                flags = start + one.name.replace("_", "-")
            help = cls.reworded.get(one.name, help)
            spellings = tuple(flags.split()) if kind.argument is not None else ()
            found[one.name] = Option(one.default, kind, section, help, spellings, record, one.name)
    order = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]

    def place(one: Option) -> tuple[int, bool, int]:
        return _SECTIONS.index(one.section), one.default is not REQUIRED, order.index(one.name)

    return {one.name: one for one in sorted(found.values(), key=place)}


# mypy does not know that a class is hashable.
declared = cast(Callable[[type[Options]], dict[str, Option]], cache(_declared))


def _add_flag(parser: _ActionsContainer, one: Option) -> None:
    argument = {**(one.kind.argument or {}), "help": one.help.replace("%", "%%")}
    if one.kind is SWITCH:
        argument["const"] = not one.default
    elif isinstance(one.default, int | float):
        argument["help"] += f" (default {one.default:{one.kind.format}})".replace("%", "%%")
    if one.flags:
        argument |= {"dest": one.name, "required": one.default is REQUIRED}
    parser.add_argument(*one.flags or [one.name], **argument)


def takes(cls: Callable[P, T]) -> Callable[[Callable[[T], Result]], Callable[P, Result]]:
    """Let a function of one `Options` object be called with that class's arguments.

    Editors, type checkers and `help()` then show each option.
    """
    return lambda function: _with_keywords(function, cast(type[Options], cls), 0)


def method_takes(
    cls: Callable[P, T],
) -> Callable[[Callable[[Owner, T], Result]], Callable[Concatenate[Owner, P], Result]]:
    """As `takes`, for a method."""
    return lambda method: _with_keywords(method, cast(type[Options], cls), 1)


def _with_keywords(function: Callable[..., Any], cls: type[Options], leading: int) -> Any:
    options, own = declared(cls), inspect.signature(function)
    title = function.__qualname__.removesuffix(".__init__")
    parameters = inspect.signature(cls).parameters
    ordered = sorted((parameters[name] for name in options), key=lambda one: one.kind)
    signature = own.replace(parameters=[*list(own.parameters.values())[:leading], *ordered])

    @wraps(function)
    def with_keywords(*args: Any, **keywords: Any) -> Any:
        for name in keywords.keys() - options.keys():
            raise TypeError(f"{title}() has no option {name!r}. {suggest(name, options)}")
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"{title}(): {error}") from None
        return function(*args[:leading], cls.of(*args[leading:], **keywords))

    lines = (f"    {one.name}: {_python_help(one)}" for one in options.values())
    with_keywords.__doc__ = "\n".join((inspect.getdoc(function) or "", "", "Options:", *lines))
    with_keywords.__signature__ = signature  # type: ignore[attr-defined]
    return with_keywords


def _python_help(one: Option) -> str:
    return f"if False, {one.help}" if one.default is True else one.help

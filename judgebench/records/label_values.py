"""Read what a person wrote in a cell: yes or no, or one of a task's classes."""

from collections.abc import Sequence
from typing import NamedTuple

from judgebench.errors import InputError, listed, suggest
from judgebench.records.cases import Item
from judgebench.records.outcomes import AnyOf
from judgebench.records.rows import is_empty, normal_id
from judgebench.records.rubrics import Class

_PASS_OR_FAIL = {"pass": True, "passed": True, "fail": False, "failed": False}
_YES_OR_NO = {
    **dict.fromkeys(("1", "true", "yes", "y", "met"), True),
    **dict.fromkeys(("0", "false", "no", "n", "not met", "unmet"), False),
    **_PASS_OR_FAIL,
}


def yes_or_no(cell: object) -> bool | None:
    """True for a yes, False for a no, and None for anything else."""
    return _YES_OR_NO.get(normal_id(cell).lower())


def expected_class(item: Item, column: str, classes: Sequence[Class]) -> Class:
    """The class that passes for this question. No answer's own row can choose another."""
    cell, place = (item.whole or item).fields.get(column), f"{item.where}: id {item.id}"
    if is_empty(cell):
        is_disputed = any(column in own.fields for own in item.transcripts.values())
        problem = "differs between its answers" if is_disputed else "is missing or empty"
        raise InputError(f"{place} needs one expected class, but the column {column!r} {problem}.")
    if found := next((one for one in classes if one.is_called(normal_id(cell))), None):
        return found
    raise InputError(
        f"{place} expects {cell!r:.60} in the column {column!r}, which is not one of the task's "
        f"`classes`. It has: {listed(one.name for one in classes) or 'none'}."
    )


class Polarity(NamedTuple):
    """What a task says about which class a yes means."""

    passing: str | None = None
    positive: str | None = None
    is_chosen: bool = False
    """Whether the user named `positive` for these labels, which settles it."""


def class_in(
    cell: object, classes: Sequence[Class], where: str, polarity: Polarity | None = None
) -> str | AnyOf:
    """The path of the class that the cell names, in any letter case.

    Yes, true, pass and 1 mean one class. No, false, fail and 0 mean all the others.
    """
    text = normal_id(cell)
    named = [one.path for one in classes if one.is_called(text)]
    if text in named:
        return text
    if len(named) > 1:
        raise InputError(f"{where} has {text!r}, which could be {' or '.join(named)}. Write one.")
    if named:
        return named[0]
    is_yes = yes_or_no(text)
    if is_yes is None or (text.isdigit() and any(one.name.isdigit() for one in classes)):
        hint = suggest(text, (one.name for one in classes))
        raise InputError(f"{where}: there is no such class as {text!r}. {hint}")
    is_pass_or_fail = text.lower() in _PASS_OR_FAIL
    meant = _meant_by_yes(classes, polarity or Polarity(), is_pass_or_fail)
    if len(meant) != 1 or not (others := [one.path for one in _outside(meant[0], classes)]):
        advice = f"Write the class ({listed(one.name for one in classes)})"
        if polarity and not is_pass_or_fail:
            advice += ", or say which one a yes or a 1 means with --set positive=CLASS"
        doubt = " or ".join(one.name for one in meant if meant[1:]) or "any class"
        raise InputError(f"{where} has {text!r}, which could mean {doubt}. {advice}.")
    if is_yes:
        return meant[0].path
    return others[0] if len(others) == 1 else AnyOf(others)


def _meant_by_yes(
    classes: Sequence[Class], polarity: Polarity, is_pass_or_fail: bool
) -> list[Class]:
    names = [polarity.passing]
    is_settled = is_pass_or_fail and polarity.passing  # the passing class may be `no`
    if not is_settled and {True, False} <= {yes_or_no(one.name) for one in classes}:
        names += (one.name for one in classes if yes_or_no(one.name))
    if not is_pass_or_fail:  # a positive class is often the fault that is looked for
        names = [polarity.positive] if polarity.is_chosen else [*names, polarity.positive]
    return [one for one in classes if any(name and one.is_called(name) for name in names)]


def _outside(chosen: Class, classes: Sequence[Class]) -> list[Class]:
    """The fewest classes that cover everything except the chosen one."""
    apart = [c for c in classes if not (c.covers(chosen.path) or chosen.covers(c.path))]
    return [c for c in apart if not any(o is not c and o.covers(c.path) for o in apart)]

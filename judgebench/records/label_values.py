"""Read what a person wrote in a cell: yes or no, or one of a task's classes."""

from collections.abc import Sequence

from judgebench.errors import InputError, listed, suggest
from judgebench.records.outcomes import AnyOf
from judgebench.records.rows import normal_id
from judgebench.records.rubrics import Class

_PASS_OR_FAIL = {"pass": True, "passed": True, "fail": False, "failed": False}
_YES_OR_NO = {
    **dict.fromkeys(("1", "true", "yes", "y", "met"), True),
    **dict.fromkeys(("0", "false", "no", "n", "not met", "unmet"), False),
    **_PASS_OR_FAIL,
}


def yes_or_no(cell: object) -> bool | None:
    """None for anything else."""
    return _YES_OR_NO.get(normal_id(cell).lower())


def class_in(
    cell: object,
    classes: Sequence[Class],
    where: str,
    passing: str | None = None,
    positive: str | None = None,
) -> str | AnyOf:
    """The path of the class that the cell names, in any letter case.

    Yes, true and 1 mean the class that passes or is `positive`. No means all the others.
    """
    text = normal_id(cell)
    named = [one.path for one in classes if one.is_called(text)]
    if exact := next((path for path in named if text == path), None):
        return exact
    if len(named) > 1:
        raise InputError(f"{where} has {text!r}, which could be {' or '.join(named)}. Write one.")
    if named:
        return named[0]
    names = listed(one.name for one in classes)
    if (is_yes := yes_or_no(text)) is None:
        hint = suggest(text, (one.name for one in classes))
        raise InputError(f"{where}: there is no such class as {text!r}. {hint}")
    # A positive class is often the fault that is looked for, so "pass" does not mean it.
    meanings = [passing, None if text.lower() in _PASS_OR_FAIL else positive]
    meant = [
        one
        for one in classes
        if yes_or_no(one.name) or any(name and one.is_called(name) for name in meanings)
    ]
    if len(meant) != 1:
        doubt = " or ".join(one.name for one in meant) or "any class"
        raise InputError(
            f"{where} has {text!r}, but yes, true and 1 could mean {doubt}. Write the class "
            f"({names}), or say which one they mean with --set positive=CLASS."
        )
    if is_yes:
        return meant[0].path
    others = [one.path for one in _outside(meant[0], classes)]
    if not others:
        raise InputError(f"{where} has {text!r}, but the task has no class other than {names}.")
    return others[0] if len(others) == 1 else AnyOf(others)


def _outside(chosen: Class, classes: Sequence[Class]) -> list[Class]:
    """The fewest classes that cover everything except the chosen one."""
    apart = [c for c in classes if not (c.covers(chosen.path) or chosen.covers(c.path))]
    return [c for c in apart if not any(o is not c and o.covers(c.path) for o in apart)]

"""Name the baseline of files that hold battles against one, and do not say which model it is.

A format calls that model `?`, and gives the usual one as `baseline` in its overrides.
"""

from collections.abc import Sequence
from pathlib import Path

from judgebench.errors import InputError, listed
from judgebench.hooks.formats import Recorded
from judgebench.terminal import Reporter

_UNNAMED, _PLAIN_NAME = "?", "baseline"


def name_baselines(
    files: Sequence[tuple[Path, Recorded]], given: str | None, reporter: Reporter
) -> None:
    unnamed = [(path, recorded) for path, recorded in files if _lacks_a_name(recorded)]
    if not unnamed:
        return
    graded = {j.models[-1] for _, one in files if not one.are_votes for j in one.judgments}
    paths = listed(dict.fromkeys(str(path) for path, _ in unnamed), 3)
    if graded == {given}:
        raise InputError(
            f"{given} is the model that is graded in {paths}. "
            "Give --baseline another name: that of the model it was set against."
        )
    name = given
    if not name or name in graded:  # --baseline can also choose among the graded models
        usual = str(unnamed[0][1].overrides["baseline"])
        name, fate = usual, f"assumed to be {usual}"
        if usual in graded:
            name = _PLAIN_NAME + "_" * (_PLAIN_NAME in graded)
            fate = f"assumed not to be {usual}, which is graded here, and is called {name!r}"
        reporter.warn(f"{paths}: the baseline is not named, and is {fate}. --baseline names it.")
    for _, recorded in unnamed:
        recorded.judgments = [judgment.renamed({_UNNAMED: name}) for judgment in recorded.judgments]
        is_alone = all(judgment.models[0] == name for judgment in recorded.judgments)
        recorded.overrides = {**recorded.overrides, "baseline": name if is_alone else None}


def _lacks_a_name(recorded: Recorded) -> bool:
    return bool(recorded.overrides.get("baseline")) and any(
        judgment.models[0] == _UNNAMED for judgment in recorded.judgments
    )

"""The contract of a format: another tool's files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judgebench.records.cases import Judgment
from judgebench.records.flat import columns_of
from judgebench.records.outcomes import Outcome
from judgebench.records.rows import Row
from judgebench.records.samples import by_model


@dataclass
class Recorded:
    """Judgments read from a file. Each names the task whose metrics apply to it."""

    judgments: list[Judgment]
    warnings: list[str] = field(default_factory=list)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the task that the file settles, such as `baseline`."""
    are_votes: bool = False
    """Whether several rows on one case are several votes, and so are not duplicates."""
    references: Mapping[str, str] = field(default_factory=dict)
    """By question id, the id of the answer that was scored against, if the file names it."""
    samples: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """With `--samples`, each answer has a name of its own. By that name, its model and number."""
    labels: list[Outcome] | None = None
    """What the file says as `--labels`, if its values can be read only against a task."""

    def columns(self) -> dict[str, list[Any]]:
        """The judgments as a table, with one row for each model of each case."""
        return columns_of(by_model(self.judgments, self.samples))


class Format:
    """Another tool's files. Override only the parts that apply."""

    suffix: str = ".jsonl"
    """Ends the default name of an exported file."""
    is_flat: bool = False
    """Whether `export` writes only `Recorded.columns()`, and so can take all of a run's tasks."""
    answers_layout: str = ""
    """How `read_answers` reads a file, to end the line "Read FILE as …"."""
    model_columns: tuple[str, ...] = ()
    """The columns from `read_answers` that are the same in all of one model's answers."""

    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        """Whether a file that starts with this row is an answers file of this format."""
        return False

    def read_answers(self, rows: Iterable[Row]) -> Iterable[Row]:
        """Rewrite rows to hold `answer` and, where known, `id`, `question` and `reference`.

        An empty list as the answer is a missing one; `row._replace(missing=reason)` also says
        why. If a row has several answers to its question, give the others as `other_samples`.
        """
        raise NotImplementedError

    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        """Whether a file that starts with this row is a judgment file of this format."""
        return False

    def read_judgments(self, rows: Iterable[Row], name: str, upstream_rules: bool) -> Recorded:
        """Return one judgment per row, duplicates included. `name` is the file's stem."""
        raise NotImplementedError

    def export(self, recorded: Recorded, path: Path) -> int | None:
        """Write the judgments of one task. Return the number of rows, unless it is one for each."""
        raise NotImplementedError

"""Read back the command that a run folder records."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgebench.records.results import Provenance
from judgebench.saved.judgment_files import Source
from judgebench.saved.run_files import read_manifest


def overrides_of(source: Source) -> Mapping[str, Any]:
    """A run's `--set`, or what another tool's file says of its task."""
    if not source.provenance:
        return source.recorded.overrides
    return dict(read_manifest(source.path)["command"]["--set"])


@dataclass(frozen=True)
class RecordedCommand:
    flags: Sequence[tuple[str, Sequence[str]]]
    """Each flag with its values. There are none for another tool's file."""

    @classmethod
    def of(cls, provenance: Provenance) -> "RecordedCommand":
        flags: list[tuple[str, list[str]]] = []
        for word in shlex.split(provenance.get("command", "")):
            if word.startswith("--"):
                flags.append((word, []))
            elif flags:
                flags[-1][1].append(word)
        return cls(flags)

    def values(self, flag: str) -> list[str]:
        return [value for name, values in self.flags if name == flag for value in values]

    def having(self, flag: str, values: Sequence[str]) -> "RecordedCommand":
        """A copy with this flag set to these values, and put first. No values removes the flag."""
        others = [pair for pair in self.flags if pair[0] != flag]
        return RecordedCommand([(flag, values), *others] if values else others)

    def __str__(self) -> str:
        words = (word for flag, values in self.flags for word in (flag, *values))
        return shlex.join(["judgebench", "run", *words])

"""The task file that `tune` writes: the original task, included, with the changes below it."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from textwrap import wrap
from typing import Any

import yaml

from judgebench.errors import InputError, listed
from judgebench.files import replacing
from judgebench.hooks.registry import Registry
from judgebench.options import TuneOptions
from judgebench.options.kinds import names
from judgebench.records.arguments import many
from judgebench.scoring.fingerprint import METHOD_FIELDS
from judgebench.scoring.judged_task import JudgedTask
from judgebench.task.catalog import Catalog
from judgebench.task.checking import checked, resolved
from judgebench.task.layers import variant_of, with_overrides
from judgebench.task.yaml_file import Document, plain_scalar
from judgebench.terminal import printable
from judgebench.tuning.recorded_command import RecordedCommand, overrides_of

_FIRST_LINE = "# Written by `judgebench tune`, which replaces any file that starts with this line."
_SETTINGS = (*METHOD_FIELDS, "judge", "follow_up", "positive", "score_name", "metrics", "group_by")
"""What `--set` may have changed that is not about where the data is."""


class TunedFile:
    """All that could keep it from being written or run is checked before any call."""

    def __init__(self, task: JudgedTask, options: TuneOptions, registry: Registry) -> None:
        self.path = Path(options.output).expanduser()
        self._check_path()
        self._command = RecordedCommand.of(task.source.provenance)
        self._task, self._registry = task, registry
        self._word: str | None = None
        """What names this task, and no other, in the run's --task."""
        original = self._original(options)
        self._included = Path(original.where()).resolve()
        if self._included == self.path.resolve():
            raise InputError(f"{self.path} is the run's own task. Choose another --output.")
        overrides = overrides_of(task.source)
        self._variants = self._variants_used(original, overrides) if task.facts else []
        self._changed = with_overrides(original, overrides)
        fields = {path.partition(".")[0] for path in overrides}
        self._settings = {name: self._changed.data[name] for name in _SETTINGS if name in fields}

    @property
    def needs_folder(self) -> Path | None:
        """A task file may include only what is under its own folder, unless `run` allows more."""
        is_near = self._included.is_relative_to(self.path.resolve().parent)
        return None if is_near or self._is_installed else self._included.parent

    def command(self) -> str:
        """The run again, with this task."""
        command = self._command
        if not command.flags:
            command = command.having("--answers", ["ANSWERS.jsonl"])
        everyone, ours = command.values("--judge"), list(self._task.facts.get("by_judge", ()))
        if len(ours) == 1 and len(everyone) > 1:  # each ran the task alone, and one was tuned
            arguments = command.values("--judge-args")
            own = [arguments[everyone.index(ours[0])]] if len(arguments) > 1 else arguments
            command = command.having("--judge-args", own).having("--judge", ours)
        # The file has these, and `--set` would replace what was tuned.
        kept = (s for s in command.values("--set") if not re.match(r"(examples|guidance)\b", s))
        command = command.having("--set", list(kept))
        if self.needs_folder:
            allowed = ("--assets", [os.path.relpath(self.needs_folder)])
            command = RecordedCommand([*command.flags, allowed])
        tasks = [str(self.path)]
        if command.values("--check") and self._word in (own := names(command.values("--task"))):
            # The checks may test the other tasks' scores, and pass_rate counts those tasks.
            tasks = [tasks[0] if word == self._word else word for word in own]
        return str(command.having("--task", [",".join(tasks)]))

    def write(
        self, changes: Mapping[str, Any], comments: Sequence[str], notes: Sequence[str]
    ) -> None:
        """`notes` are warnings that every run of the task will show."""
        spec, home = self._task.compiled.spec, self.path.resolve().parent
        include = (
            spec.name
            if self._is_installed
            else Path(os.path.relpath(self._included, home)).as_posix()
        )
        fields: dict[str, Any] = {"include": include}
        name = re.sub(r"^\W+|[^\w.-]+", "_", self.path.stem)
        fields["name"] = f"{name}_tuned" if name == spec.name else name
        if any(
            task.get("uses_scores")
            for task in self._task.source.provenance.get("tasks", {}).values()
        ):
            fields["name"] = spec.name  # a check may test its score by that name
        fields["description"] = f"{spec.name}, tuned against labels."
        if notes:
            fields |= self._with_notes(notes)
        lines = [line for text in comments for line in wrap(printable(text), 98)]
        parts = ["\n".join((_FIRST_LINE, *(f"# {line}" for line in lines))) + "\n" + _yaml(fields)]
        parts += (_yaml({name: value}) for name, value in {**self._settings, **changes}.items())
        with replacing(self.path) as scratch:
            scratch.write_bytes("\n".join(parts).encode())

    @property
    def _is_installed(self) -> bool:
        return any(self._included.is_relative_to(p.resolve()) for p in self._registry.task_paths())

    def _check_path(self) -> None:
        if self.path.suffix.lower() not in (".yaml", ".yml") or self.path.is_dir():
            raise InputError(f"--output must be a task file, such as tuned.yaml, not {self.path}.")
        if self.path.exists() and not self.path.read_bytes().startswith(_FIRST_LINE.encode()):
            raise InputError(
                f"{self.path} exists, and `tune` did not write it. Choose another --output."
            )

    def _original(self, options: TuneOptions) -> Document:
        def folders(flag: str, given: object) -> list[object]:
            return [*many(given), *filter(Path.is_dir, map(Path, self._command.values(flag)))]

        name = self._task.compiled.spec.name
        include_path = folders("--include-path", options.include_path)
        catalog = Catalog.of(self._registry, include_path, folders("--assets", options.assets))
        recorded = names(self._command.values("--task"))
        given = [str(options.task)] if options.task and is_file_name(options.task) else []
        problem = ""
        for word in given or recorded or [name]:
            try:
                documents = catalog.select([word])
            except InputError as error:
                problem = f" ({error})"
                continue
            if found := next((one for one in documents if one.data["name"] == name), None):
                self._word = None if documents[1:] else word
                return found
        raise InputError(
            f"cannot find the task {name} of this run{problem}. Name it with --task FILE."
        )

    def _with_notes(self, notes: Sequence[str]) -> dict[str, Any]:
        """A variant's note replaces the task's, so the new notes go into each that has one."""
        plain = self._changed.data.get("note")
        fields: dict[str, Any] = {"note": _joined(plain, *notes)}
        for name in dict.fromkeys(("embedded", *self._variants)):
            if (own := variant_of(self._changed, name).data.get("note")) != plain:
                fields[name] = {"note": _joined(own, *notes)}
        return fields

    def _variants_used(self, original: Document, overrides: Mapping[str, Any]) -> list[str]:
        """The tuned file is the original with changes, so that must still be what the run used."""
        facts, provenance = self._task.facts, self._task.source.provenance
        choices = (
            ["sample"] if facts["sample"] else ["", "full"],
            ["upstream" if provenance.get("upstream_rules") else ""],
            ["", "among_samples"] if facts.get("samples") else [""],
            ["", "embedded", "reward_model"],
        )
        ours, fields, differences = self._task.compiled.spec, (*METHOD_FIELDS, "judge"), []
        for choice in product(*choices):
            variants = list(filter(None, choice))
            spec = checked(resolved(original, variants, overrides))
            differences.append([f for f in fields if getattr(spec, f) != getattr(ours, f)])
            if not differences[-1]:
                return variants
        fewest = min(differences, key=len)
        raise InputError(
            f"{original.where()} has changed since the run, in its {listed(fewest)}. "
            "Run it again, and tune that run."
        )


def _joined(*sentences: str | None) -> str:
    return " ".join(text.strip() for text in sentences if text)


def is_file_name(task: object) -> bool:
    return str(task).lower().endswith((".yaml", ".yml"))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Several lines go in a block. What our own reader would take for a number gets quotes."""
    style = "|" if "\n" in text else None
    if plain_scalar(text) != text or re.search("[\x85\u2028\u2029]", text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _number(dumper: _Dumper, number: float) -> yaml.ScalarNode:
    return (
        dumper.represent_int(int(number)) if number.is_integer() else dumper.represent_float(number)
    )


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)


def _yaml(fields: Mapping[str, Any]) -> str:
    return yaml.dump(dict(fields), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)

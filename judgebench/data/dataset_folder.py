"""Open a local folder of `datasets`: one that `save_to_disk` wrote, or a copy of a Hub repository.

Nothing in it is run, nothing is written to it, and it can name no file outside itself.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from judgebench.data.hub import only_split, rows_of
from judgebench.errors import InputError, listed, one_line, suggest
from judgebench.folders import HOLDS_ROWS, SAVED_DATASET, SAVED_SPLITS, Dataset, card_of, files_in
from judgebench.records.rows import Row

T = TypeVar("T")

_ELSEWHERE = re.compile(r"://|::|^[/\\~]|^\w:|(^|[/\\])\.\.([/\\]|$)")
_SHARD = re.compile(r"-([0-9]+)-of-([0-9]+)")
_OF_THE_LIBRARY = re.compile(r"dataset_infos?\.json|config\.json|metadata\.")
# With one of these, the card says how its files are read, and only `datasets` knows how.
_READING_OPTIONS = ("field", "column_names", "names", "columns", "filters")


class DatasetFolder:
    def __init__(self, dataset: Dataset) -> None:
        self._folder, self._part = dataset
        self._source = f"{self._folder}:{self._part}" if self._part else str(self._folder)
        self._config: Any = None
        self._split = ""
        self.files: list[Path] = []
        """The split's files, if our own readers take them. They keep a text such as 007."""
        if not any((self._folder / name).is_file() for name in (SAVED_SPLITS, SAVED_DATASET[0])):
            self._guarded(self._choose_files)

    def rows(self) -> Iterator[Row]:
        """For a split with no `files`."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            load = self._prepared if self._config else self._saved
            yield from rows_of(self._guarded(load, scratch), self._source)

    def _guarded(self, action: Any, *arguments: str) -> Any:
        try:
            return action(*arguments)
        except InputError:
            raise
        except Exception as error:
            why = one_line(str(error.__cause__ or error).strip())[:300]
            raise InputError(f"{self._source}: cannot load this dataset: {why}") from error

    def _saved(self, _: str) -> Any:
        import datasets

        folder = self._folder
        if (listing := folder / SAVED_SPLITS).is_file():
            folder /= self._chosen({x: x for x in json.loads(listing.read_bytes())["splits"]})
        elif self._part:
            raise InputError(f"{folder} has no splits. Leave out :{self._part}.")
        state = json.loads((folder / SAVED_DATASET[0]).read_bytes())
        self._check_inside(folder / one["filename"] for one in state["_data_files"])
        return datasets.Dataset.load_from_disk(str(folder.absolute()))

    def _choose_files(self) -> None:
        if (script := self._folder / f"{self._folder.resolve().name}.py").is_file():
            raise InputError(
                f"{script} is a loading script, which is never run. Name the data files, as in "
                f'"{self._folder.as_posix()}/data/*.jsonl".'
            )
        configs = card_of(self._folder).get("configs") or [{}]
        for config in configs:  # `datasets` would look there before we see its list of files
            for text in _texts([config.get("data_files"), config.get("data_dir")]):
                if _ELSEWHERE.search(text):
                    raise self._outside(text)
        parts: dict[str, tuple[Any, str]] = {}
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            for name in (config.get("config_name") for config in configs):
                config = self._builder(name, scratch).config
                prefix = f"{name}/" if configs[1:] else ""
                parts |= {f"{prefix}{split}": (config, str(split)) for split in config.data_files}
        self._config, self._split = self._chosen(parts)
        root = self._folder.resolve()
        files = [Path(file) for file in self._config.data_files[self._split]]
        self._check_inside(files)
        self._check_whole(files)
        if not any(config.get("data_files") for config in configs):
            self._check_all_placed([own.data_files[split] for own, split in parts.values()])
        is_plain = not any(getattr(self._config, name, None) for name in _READING_OPTIONS)
        if is_plain and all(HOLDS_ROWS.search(file.name) for file in files):
            self.files = [self._folder / file.relative_to(root) for file in files]

    def _check_whole(self, files: Iterable[Path]) -> None:
        """A download that was cut short leaves out shards, or links that lead nowhere."""
        for file in files:
            if shard := _SHARD.search(file.name):
                width, stem = len(shard[1]), file.name[: shard.start()]
                found = (
                    x
                    for x in file.parent.glob(f"{escape(stem)}-{'?' * width}-of-{shard[2]}*")
                    if x.exists()
                )
                if (number := len(list(found))) < int(shard[2]):
                    raise InputError(
                        f"{self._folder} has only {number} of the {int(shard[2])} shards of "
                        f"{stem}. Download it again."
                    )
        for file in files_in(str(self._folder)).read:
            if HOLDS_ROWS.search(file.name) and not file.exists():
                raise InputError(f"{file} is a link that leads nowhere. Download it again.")

    def _check_all_placed(self, splits: Iterable[Iterable[str]]) -> None:
        """With no list in the card, `datasets` picks files by their names, and drops the rest."""
        placed = {Path(file).resolve() for files in splits for file in files}
        found = files_in(str(self._folder))
        held = (
            x for x in found.read if HOLDS_ROWS.search(x.name) and not _OF_THE_LIBRARY.match(x.name)
        )
        if others := [file for file in held if file.resolve() not in placed]:
            raise InputError(
                f"{self._folder} looks like a dataset, but {found.names(others)} is in none of its "
                f'splits. Name the files to read, as in "{self._folder.as_posix()}/*.jsonl".'
            )

    def _builder(self, config: str | None, scratch: str) -> Any:
        import datasets

        return datasets.load_dataset_builder(str(self._folder.resolve()), config, cache_dir=scratch)

    def _prepared(self, scratch: str) -> Any:
        builder = self._builder(self._config.name, scratch)
        return only_split(builder, self._split)

    def _chosen(self, parts: Mapping[str, T]) -> T:
        if len(parts) == 1 and not self._part:
            return next(iter(parts.values()))
        if not self._part:
            example = next((name for name in parts if name.endswith("test")), next(iter(parts)))
            raise InputError(
                f"{self._folder} has the splits {listed(parts, 12)}. Name one after the folder in "
                f"--data, --answers or the task, as in {self._folder}:{example}"
            )
        if self._part not in parts:
            hint = suggest(self._part, parts)
            raise InputError(f"{self._folder} has no split {self._part!r}. {hint}")
        return parts[self._part]

    def _check_inside(self, files: Iterable[Path]) -> None:
        """A task file may read only what `files_in` lists for its source."""
        own = {file.resolve() for file in files_in(str(self._folder)).read}
        for file in files:
            if file.exists() and file.resolve() not in own:
                raise self._outside(str(file))

    def _outside(self, name: str) -> InputError:
        return InputError(
            f"{self._folder} names {name}, which is hidden or outside that folder, and so not read."
        )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for inner in value.values() if isinstance(value, dict) else ():
        yield from _texts(inner)
    for inner in value if isinstance(value, list) else ():
        yield from _texts(inner)

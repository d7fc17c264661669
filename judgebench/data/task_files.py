"""Open a task's sources of rows: files, `asset:NAME`, `hf://…` or rows in memory."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from judgebench.data.assets import DIFFERING, AssetStore
from judgebench.data.constants import read_constant
from judgebench.data.dataset_folder import DatasetFolder
from judgebench.data.hub import hub_rows
from judgebench.data.kept_columns import KeptColumns
from judgebench.data.memory import MemoryRows
from judgebench.data.rows import read_rows
from judgebench.errors import InputError, counted, suggest
from judgebench.files import sha256_of
from judgebench.folders import Files, dataset_in, files_in, is_several
from judgebench.records.rows import Row
from judgebench.task.spec import Asset
from judgebench.task.usage import Usage
from judgebench.task.yaml_file import parse_yaml
from judgebench.terminal import Reporter
from judgebench.text_files import open_bytes, open_text


class TaskFiles:
    """Opens the sources of one task, and notes the checksum of each that was used."""

    def __init__(
        self,
        assets: Mapping[str, Asset | str],
        store: AssetStore,
        reporter: Reporter,
        memory: Mapping[str, MemoryRows] | None = None,
        kept: KeptColumns | None = None,
    ) -> None:
        self.assets = dict(assets)
        self.memory = memory or {}
        self.kept = kept or KeptColumns(Usage())
        self.kept_by_run: KeptColumns | None = None
        """If several tasks read the same files, a column is in use if any of them uses it."""
        self.columns_seen: set[str] = set()
        """Of the questions and answers, also those that are not kept."""
        self.store = store
        self.checksums: dict[str, str] = {}
        self.reporter = reporter
        self._contents: dict[str, Any] = {}

    def with_rows(self, memory: Mapping[str, MemoryRows], reporter: Reporter) -> "TaskFiles":
        """For one more use of the same task. Its assets are not parsed again."""
        files = TaskFiles(self.assets, self.store, reporter, memory, self.kept)
        files.checksums, files._contents = dict(self.checksums), self._contents
        return files

    def add_asset(self, name: str, file: Asset | str) -> str:
        """Returns the source under which it can be read."""
        self.assets[f"published/{name}"] = file
        return f"asset:published/{name}"

    def rows(self, source: str, columns: Collection[str]) -> Iterator[Row]:
        if source in self.memory:
            rows = self._summed(source, self.memory[source])
        elif source.startswith("hf://"):
            rows = self._summed(source, hub_rows(source))
        elif not source.startswith("asset:") and is_several(source):
            rows = self._rows_of_folder(source, columns)
        else:
            rows = read_rows(self._path(source), columns=columns, warn=self.reporter.warn)
        first = next(rows, None)
        if first is None:
            raise InputError(f"{source} has no rows.")
        yield first
        yield from rows

    def _rows_of_folder(self, source: str, columns: Collection[str]) -> Iterator[Row]:
        if not (dataset := dataset_in(source)):
            return self._rows_of_several(source, files_in(source), columns)
        if (opened := DatasetFolder(dataset)).files:
            return self._rows_of_several(source, Files(dataset.folder, opened.files, []), columns)
        return self._summed(source, opened.rows())

    def _rows_of_several(
        self, source: str, files: Files, columns: Collection[str]
    ) -> Iterator[Row]:
        """File by file. The checksum is of their contents, so that moving them changes nothing."""
        empty = []
        rest = f" Left out: {files.names(files.left_out)}." if files.left_out else ""
        self.reporter.say_once(f"{source} stands for {counted(len(files.read), 'file')}.{rest}")
        digest, seen = sha256(), dict[str, Path]()
        for path in files.read:
            rows = read_rows(path, columns=columns, warn=self.reporter.warn)
            first = next(rows, None)
            digest.update(f"{(checksum := sha256_of(path))}\n".encode())
            if not path.stat().st_size:
                raise InputError(
                    f"{path} is empty, as after a failed export. Mend it, or delete it."
                )
            if first is None:
                empty.append(path)
                continue
            if (original := seen.setdefault(checksum, path)) != path:
                raise InputError(
                    f"{path} is a copy of {original}, so its rows would count twice. Move one of "
                    "them away. If they really are two sets of answers, join them in one file."
                )
            yield first
            yield from rows
        self.checksums[source] = digest.hexdigest()
        if empty and seen:
            self.reporter.warn(f"{source}: there are no rows in {files.names(empty)}.")

    def content(self, name: str) -> Any:
        """An asset as a template sees it: rows, parsed JSON or YAML, or else text."""
        if name not in self._contents:
            self._contents[name] = self._read(name)
        return self._contents[name]

    def _read(self, name: str) -> Any:
        path, asset = self._path(f"asset:{name}"), self.assets[name]
        if isinstance(asset, str) or not asset.constant:
            named = str(getattr(asset, "url", path)).removesuffix(".gz")
            return self._parsed(path, Path(named).suffix)
        with open_bytes(path) as file:
            text = read_constant(file.read(), asset.constant, asset.url)
        # One file holds several prompts, and two runs are comparable only with the same one.
        self.checksums[f"asset:{name}"] = sha256(text.encode("utf-8", "replace")).hexdigest()
        return text

    def _parsed(self, path: Path, suffix: str) -> Any:
        if suffix in (".jsonl", ".csv", ".tsv", ".parquet"):
            return [row.data for row in read_rows(path, warn=self.reporter.warn)]
        with open_text(path, self.reporter.warn) as file:
            text = file.read()
        if suffix in (".yaml", ".yml"):
            return parse_yaml(text, str(path))[0]
        try:
            return json.loads(text) if suffix == ".json" else text
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None

    def _path(self, source: str) -> Path:
        file: Asset | str = source
        if source.startswith("asset:"):
            if (name := source.removeprefix("asset:")) not in self.assets:
                raise InputError(f"the task has no asset {name!r}. {suggest(name, self.assets)}")
            file = self.assets[name]
        path = Path(file).expanduser() if isinstance(file, str) else self.store.pinned(file)
        if isinstance(file, Asset) and not path.name.startswith(DIFFERING):
            self.checksums[source] = file.sha256  # of the content, though this copy may be gzipped
        elif path.is_file():
            self.checksums[source] = sha256_of(path)
        return path

    def _summed(self, source: str, rows: Iterable[Row]) -> Iterator[Row]:
        digest = sha256()
        for row in rows:
            digest.update(ascii(row.data).encode())
            yield row
        self.checksums[source] = digest.hexdigest()

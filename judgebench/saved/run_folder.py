"""Claim a run folder, and keep it to one command."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from judgebench.engine.cache import FILE_NAME as REPLIES
from judgebench.errors import InputError, listed
from judgebench.files import cannot_write, write_json
from judgebench.records.messages import Reply
from judgebench.records.results import FORMAT, Provenance, Summary
from judgebench.saved import format_1, run_files
from judgebench.saved.run_files import JUDGMENTS, MANIFEST, RESULTS, read_manifest, read_summary
from judgebench.saved.run_listing import is_run

Fingerprint = Callable[[Provenance], str]
"""Computes this run's fingerprint, given the provenance of the saved run to compare it with."""

_LOCK = ".lock"
_EARLIER = "earlier"
_DEFAULT_PARENT = Path("runs")
_OF_ONE_RUN = (
    *(RESULTS, run_files.REPORT, run_files.LABELS, run_files.ITEMS, run_files.IMAGES),
    *(run_files.ANSWERS, run_files.MISSING, JUDGMENTS),
)


class RunFolder:
    """A folder belongs to one command. It is locked while that command runs.

    If the command starts a new run there, the earlier results move to `earlier/`.
    """

    def __init__(self, path: Path, command: Mapping[str, Any]) -> None:
        self.path = path
        self._command = json.loads(json.dumps(command))
        self._lock = FileLock(path / _LOCK, timeout=0)
        self._is_new = not path.exists()
        self._check_is_ours()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"another run is using {path}. Wait, or choose another --output."
            ) from None
        except OSError as error:
            raise InputError(str(cannot_write(path, error))) from error
        for leftover in path.glob(".*.tmp"):
            leftover.unlink()

    @classmethod
    def default(
        cls, name: str, command: Mapping[str, Any], fingerprint: Fingerprint
    ) -> "RunFolder":
        """The folder of this same run if it was left unfinished, or else a new one."""
        for path in unfinished(name, command, fingerprint):
            with suppress(InputError):  # another process has it
                return cls(path, command)
        stamped = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        for number in count(1):
            path = _DEFAULT_PARENT / (stamped if number == 1 else f"{stamped}-{number}")
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                continue
            except OSError as error:
                raise InputError(
                    f"{cannot_write(path, error)} Choose a folder with --output."
                ) from error
            folder = cls(path, command)
            folder._is_new = True
            return folder
        raise AssertionError("unreachable")

    def begin(
        self, fingerprint: Fingerprint, provenance: Provenance, run_id: str, keeps_replies: bool
    ) -> Path | None:
        """Write the manifest. Returns where the results of an earlier run went, if any did."""
        saved, moved = _manifest_of(self.path), None
        is_same = id_in(self.path) == run_id and _has_same_input(saved, fingerprint)
        if (self.path / JUDGMENTS).exists() and not is_same:
            places = (self.path / _EARLIER / str(number) for number in count(1))
            moved = next(place for place in places if not place.exists())
            moved.mkdir(parents=True)
            shutil.copy(self.path / MANIFEST, moved)
            for name in (*_OF_ONE_RUN, *[REPLIES] * (not keeps_replies)):
                if (self.path / name).exists():
                    (self.path / name).replace(moved / name)
        self._manifest = {
            "format": FORMAT,
            "id": run_id,
            "command": self._command,
            "fingerprint": fingerprint(provenance),
            "finished": False,
            "provenance": provenance,
        }
        write_json(self.path / MANIFEST, self._manifest)
        return moved

    def has_unseeded_replies(self) -> bool:
        saved = _manifest_of(self.path)
        return bool(saved) and not format_1.has_seed_in_keys(saved["provenance"])

    def counts_before(self) -> Mapping[str, int]:
        """Of the results already in the folder. If there are none, `judged` is -1."""
        summary = read_summary(self.path)
        has_results = summary and (self.path / JUDGMENTS).exists()
        return summary.counts if summary and has_results else {"judged": -1, "failed": 0}

    def save(self, summary: Summary) -> None:
        write_json(self.path / RESULTS, summary.to_json())
        finished = summary.status == "complete" and not summary.counts["failed"]
        manifest = {**self._manifest, "finished": finished, "provenance": summary.provenance}
        write_json(self.path / MANIFEST, manifest)

    def release(self, discard_if_new: bool = False) -> None:
        self._lock.release()
        if discard_if_new and self._is_new:
            shutil.rmtree(self.path, ignore_errors=True)

    def _check_is_ours(self) -> None:
        advice = "Choose another --output; cached replies cost nothing there."
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a run needs a folder. {advice}")
        saved = None
        if is_run(self.path):
            saved = read_manifest(self.path).get("command")
            read_summary(self.path)  # refuses a newer format
        if not isinstance(saved, dict):
            names = [p.name for p in self.path.glob("*") if not _is_clutter(p.name)]
            if names:
                raise InputError(
                    f"{self.path} holds other files ({listed(sorted(names), 3)}). {advice}"
                )
            return
        if differing := _differing(saved, self._command):
            raise InputError(
                f"{self.path} holds a different run, with other {listed(differing)}. {advice}"
            )


def unfinished(name: str, command: Mapping[str, Any], fingerprint: Fingerprint) -> Iterator[Path]:
    """The folders under runs/ that this command would resume, the latest first."""
    for manifest in sorted(_DEFAULT_PARENT.glob(f"{name}-*/{MANIFEST}"), reverse=True):
        with suppress(InputError):
            folder, saved = manifest.parent, read_manifest(manifest.parent)
            is_same = not _differing(saved.get("command") or {}, json.loads(json.dumps(command)))
            if is_same and not is_finished(folder) and _has_same_input(saved, fingerprint):
                yield folder


def is_finished(folder: Path) -> bool:
    """One failed case must not keep a model's old answers in use, so for those it is enough that
    the results are complete.
    """
    saved = _manifest_of(folder)
    if saved.get("finished") or not saved.get("provenance", {}).get("model"):
        return bool(saved.get("finished"))
    summary = read_summary(folder)
    return bool(summary and summary.status == "complete")


def has_ended_on_other_input(folder: Path, fingerprint: Fingerprint) -> bool:
    saved = _manifest_of(folder)
    has_ended = saved.get("provenance", {}).get("reached_the_end")
    return bool(has_ended) and not _has_same_input(saved, fingerprint)


def saved_replies(folder: Path) -> Mapping[str, Reply]:
    """With those that this run last moved aside, since a change to one task leaves most in use."""
    places = (folder / _EARLIER / str(number) for number in count(1))
    moved, own = list(takewhile(Path.exists, places))[-1:], []
    with suppress(InputError):  # damage to older results must not stop this run
        own = [one for one in moved if id_in(one) == id_in(folder)]
    return run_files.read_replies(*own, folder)


def provenance_in(folder: Path) -> Provenance:
    provenance: Provenance = _manifest_of(folder).get("provenance", {})
    return provenance


def id_in(folder: Path) -> str | None:
    """Of the run in the folder, if there is one."""
    return _manifest_of(folder).get("id")


def _has_same_input(manifest: Mapping[str, Any], fingerprint: Fingerprint) -> bool:
    return bool(manifest.get("fingerprint") == fingerprint(manifest.get("provenance", {})))


def _manifest_of(folder: Path) -> dict[str, Any]:
    return read_manifest(folder) if is_run(folder) else {}


def _differing(saved: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """A flag that is newer than the folder counts as not given."""
    return [k for k in {**saved, **asked} if (saved.get(k) or None) != (asked.get(k) or None)]


def _is_clutter(name: str) -> bool:
    """`explain` saves its themes before its run begins."""
    harmless = (_LOCK, ".DS_Store", ".gitkeep", run_files.THEMES)
    return name in harmless or name.startswith(f".{MANIFEST}.")

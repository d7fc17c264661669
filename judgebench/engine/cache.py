"""The SQLite store of raw replies, keyed by the whole request."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

from judgebench.errors import InputError, JudgebenchError
from judgebench.files import cache_folder
from judgebench.records.messages import Reply, Request

FORMAT = 1
FILE_NAME = "replies.sqlite"
MIRROR_NAME = "batch.sqlite"
KEY = re.compile("[0-9a-f]{64}")
ANY_KEY = "*"
"""Stands for the keys of a batch job whose list of them is damaged."""
_RESERVE_BYTES = 4 * 2**20
_STORED = (
    *("text", "finish_reason", "model", "input_tokens", "output_tokens"),
    *("logprobs", "params", "notes", "cost_usd"),
)
_STORED_IF_SET = (
    *("reasoning_tokens", "thinking", "seconds"),
    *("cache_read_tokens", "cache_write_tokens"),
)
_TABLES = """
    CREATE TABLE IF NOT EXISTS replies (key BLOB NOT NULL UNIQUE, reply TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS batches (
        upload TEXT PRIMARY KEY, identity TEXT NOT NULL, job TEXT, keys TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS batch_runs (name TEXT PRIMARY KEY, state TEXT NOT NULL);
"""
_DAMAGED = object()
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def shared_cache_path() -> Path:
    folder = os.environ.get("JUDGEBENCH_CACHE")
    return (Path(folder).expanduser() if folder else cache_folder("replies")) / FILE_NAME


def request_key(identity: str, request: Request, seed: int = 0) -> str:
    """Part of the cache's format: changing it would orphan every stored reply."""
    messages = [
        [m.role, m.content, [i.sha256 for i in m.images]]
        + ([m.to_json()] if m.tool_calls or m.tool_call_id else [])
        + ["images last"] * m.images_last
        for m in request.messages
    ]
    params = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in request.params.items()
    }
    whole = [identity, messages, params, request.labels, request.sample, request.attempt]
    if seed and params.get("temperature") != 0 and not request.labels:
        whole.append(seed)
    return sha256(_CANONICAL.encode(whole).encode()).hexdigest()


@dataclass
class PendingBatch:
    upload: str
    job: str | None
    keys: list[str]


class ReplyCache:
    """Each reply is committed as it arrives. Several processes on one machine can share a file.

    Only its owner can read its files. A damaged reply or memo counts as absent.
    """

    def __init__(self, path: Path | None) -> None:
        """With no path, replies last only as long as this object."""
        self.path = path
        self._mirror: ReplyCache | None = None
        try:
            self._db = _connect(path)
            self._adopt_rescued()
            self.last_earlier_row = self._last_row()
        except (sqlite3.Error, OSError) as error:
            raise InputError(self._trouble("open", error)) from error

    def from_now_on(self) -> "ReplyCache":
        """A view of this cache in which every reply so far counts as cached."""
        view = copy(self)
        view.last_earlier_row = self._last_row()
        return view

    def get(self, key: str) -> Reply | None:
        rows = self._read("SELECT rowid, reply FROM replies WHERE key = ?", bytes.fromhex(key))
        if not rows:
            return None
        if reply := _reply_in(rows[0][1]):
            reply.key, reply.cached = key, rows[0][0] <= self.last_earlier_row
            return reply
        return self._mirror.get(key) if self._mirror else None

    def put(self, reply: Reply) -> None:
        """Store a reply under its `key`. If that fails, it is set aside before the error rises."""
        names = (*_STORED, *(name for name in _STORED_IF_SET if getattr(reply, name)))
        text = json.dumps({name: getattr(reply, name) for name in names})
        try:
            self._insert(reply.key, text)
        except sqlite3.Error as error:
            fate = "are kept" if self._rescue(reply.key, text) else "are kept, except the last few"
            raise JudgebenchError(
                f"{self._trouble('write', error)} Replies so far {fate}."
            ) from error

    def mirror_in(self, path: Path) -> None:
        """Take in what that file holds, and from now on write to it as well.

        This keeps unfinished batches in the run folder, so any cache can resume them.
        """
        mirror = ReplyCache(path)
        for table, clash in (
            ("replies", "IGNORE"),
            ("batches", "REPLACE"),
            ("batch_runs", "REPLACE"),
        ):
            for row in mirror._read(f"SELECT * FROM {table}"):
                marks = ", ".join("?" * len(row))
                rule = "IGNORE" if _decoded(row[-1]) is _DAMAGED else clash
                self._write(f"INSERT OR {rule} INTO {table} VALUES ({marks})", row)
        self._mirror = mirror

    def drop_mirror(self) -> None:
        if self._mirror and (path := self._mirror.path):
            self._mirror.close()
            self._mirror = None
            path.unlink()

    def keep_reserve(self) -> None:
        """Hold some disk space, to give back for the calls in flight if the disk fills up."""
        if self.path and not (reserve := self.path.with_suffix(".reserve")).exists():
            with suppress(OSError):
                _make_private(reserve)
                reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros might be compressed away

    def batches(self, identity: str) -> Iterator[PendingBatch]:
        query = "SELECT upload, job, keys FROM batches WHERE identity = ?"
        for upload, job, stored in self._read(query, identity):
            keys = _decoded(stored)
            is_whole = isinstance(keys, list) and all(KEY.fullmatch(str(key)) for key in keys)
            yield PendingBatch(upload, job, keys if keys and is_whole else [ANY_KEY])

    def batch_lock(self, identity: str) -> AbstractContextManager[Any]:
        """Held while a run submits jobs to this endpoint. Raises `Timeout` if another has it."""
        if not self.path:
            return nullcontext()
        name = f".batch-{sha256(ascii(identity).encode()).hexdigest()[:12]}.lock"
        return FileLock(self.path.with_name(name), timeout=0, mode=0o600)

    def save_batch(self, identity: str, batch: PendingBatch) -> None:
        row = (batch.upload, identity, batch.job, json.dumps(batch.keys))
        self._write("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?)", row)

    def forget_batch(self, batch: PendingBatch) -> None:
        self._write("DELETE FROM batches WHERE upload = ?", (batch.upload,))

    def memo(self, name: str, kind: type = bool) -> Any:
        """What an earlier run saved under this name, or None."""
        for (state,) in self._read("SELECT state FROM batch_runs WHERE name = ?", name):
            with suppress(ValueError):
                return TypeAdapter(kind).validate_python(_decoded(state))
        return None

    def save_memo(self, name: str, state: object) -> None:
        self._write("INSERT OR REPLACE INTO batch_runs VALUES (?, ?)", (name, json.dumps(state)))

    def close(self) -> None:
        self._db.close()
        if self._mirror:
            self._mirror.close()

    def _last_row(self) -> int:
        return self._db.execute("SELECT max(rowid) FROM replies").fetchone()[0] or 0

    def _insert(self, key: str, text: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (bytes.fromhex(key), text))
        if self._mirror:
            self._mirror._insert(key, text)

    def _read(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise JudgebenchError(self._trouble("read", error)) from error

    def _write(self, statement: str, values: tuple[Any, ...]) -> None:
        try:
            self._db.execute(statement, values)
        except sqlite3.Error as error:
            raise JudgebenchError(self._trouble("write", error)) from error
        if self._mirror:
            self._mirror._write(statement, values)

    def _rescue(self, key: str, text: str) -> bool:
        if not self.path:
            return False
        try:
            self.path.with_suffix(".reserve").unlink(missing_ok=True)
            _make_private(rescued := self.path.with_name(f"rescued-{key}.json"))
            rescued.write_text(text, encoding="ascii")
        except OSError:
            return False
        return True

    def _adopt_rescued(self) -> None:
        for file in self.path.parent.glob("rescued-*.json") if self.path else ():
            with suppress(ValueError, FileNotFoundError):  # half written, or another run took it
                text = file.read_text(encoding="ascii")
                json.loads(text)
                self._insert(file.stem.removeprefix("rescued-"), text)
            file.unlink(missing_ok=True)

    def _trouble(self, verb: str, error: Exception) -> str:
        if any(sign in str(error) for sign in ("full", "disk I/O", "No space", "quota")):
            advice = "The disk is full or failing. Free some space"
        elif any(sign in str(error) for sign in ("malformed", "not a database")):
            advice = "The file is damaged. Move it away"
        else:
            advice = "Check its permissions"
        return (
            f"cannot {verb} the reply cache {self.path}: {error}. "
            f"{advice}, or name another folder in JUDGEBENCH_CACHE."
        )


def _decoded(stored: Any) -> Any:
    with suppress(ValueError, TypeError):
        if "\ufffd" not in stored:  # rows are written in ASCII
            return json.loads(stored)
    return _DAMAGED


def _reply_in(stored: Any) -> Reply | None:
    with suppress(TypeError, AttributeError):
        row = _decoded(stored)
        reply = Reply(**row)
        reply.notes = tuple(reply.notes)
        counts = (reply.input_tokens, reply.output_tokens, reply.reasoning_tokens, reply.cost_usd)
        numbers = (*counts, *(reply.logprobs or {}).values())
        has_text = isinstance(reply.text, str) and "finish_reason" in row
        if has_text and all(isinstance(number or 0, int | float) for number in numbers):
            return reply
    return None


def _make_private(path: Path) -> None:
    # Never open a file that exists: closing it would release this process's SQLite locks on it.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    _close_to_others(path)


def _close_to_others(path: Path) -> None:
    with suppress(OSError):  # it may be gone, or on a file system that has no permissions
        path.chmod(path.stat().st_mode & 0o700)


def _connect(path: Path | None) -> sqlite3.Connection:
    if path:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if path.parent == cache_folder("replies"):  # any other folder may hold the user's own files
            _close_to_others(path.parent)
        _make_private(path)  # SQLite gives new side files the same permissions
        for older in (f"{path}-wal", f"{path}-shm", path.with_suffix(".reserve")):
            _close_to_others(Path(older))
    db = sqlite3.connect(
        path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
    )
    db.text_factory = lambda stored: stored.decode(errors="replace")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        db.close()
        raise InputError(f"{path} is of format {version}, from a newer judgebench. Upgrade.")
    if version < FORMAT:
        _switch_to_wal(db)
        db.executescript(f"BEGIN IMMEDIATE; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT;")
    db.execute("PRAGMA synchronous = NORMAL")  # in WAL mode, a killed process loses nothing
    return db


def _switch_to_wal(db: sqlite3.Connection) -> None:
    # This one statement ignores the busy timeout, so two first runs would collide on it.
    for tries_left in range(100, -1, -1):
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or not tries_left:
                raise
            time.sleep(0.05)

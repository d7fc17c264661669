"""The store: a temporary SQLite database for a run's questions, answers and judgments.

SQLite keeps it in memory while it is small, and then moves it to a file with no name. So runs of
every size take one path. Only ids and numbers stay in Python's memory.
"""

import json
import pickle
import sqlite3
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, lru_cache, partial
from itertools import count
from operator import attrgetter
from typing import Any, TypeVar

from judgebench.errors import JudgebenchError
from judgebench.records.cases import Call, CallSource, Item, Judgment, StoredCalls

T = TypeVar("T")

_CACHE_KILOBYTES = 8_000
# The items that were read last stay in memory. A small run then never reads one twice.
_RECENT_ITEMS = 256  # more than are judged at once by default
_RECENT_BYTES = 1_000_000  # as stored; it takes several times as much


class Store:
    """Any thread may use it. It lasts as long as anything that reads from it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._lock, self._numbers = threading.Lock(), count()
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KILOBYTES};"
            "BEGIN; CREATE TABLE blobs (value BLOB);"  # nothing here has to survive a crash
        )

    def add(self, data: bytes) -> int:
        """Returns its key."""
        key = next(self._numbers)
        self.sql("INSERT INTO blobs (rowid, value) VALUES (?, ?)", key, data)
        return key

    def get(self, key: int) -> bytes:
        data: bytes = self.sql("SELECT value FROM blobs WHERE rowid = ?", key)[0][0]
        return data

    def new_table(self) -> str:
        name = f"table_{next(self._numbers)}"
        self.sql(f"CREATE TABLE {name} (id BLOB UNIQUE, value BLOB)")
        return name

    def sql(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise JudgebenchError(
                f"cannot write a temporary file: {error}. Free some space, or name another folder "
                "in TMPDIR."
            ) from error


class ById(Mapping[str, T]):
    """Dataclasses of one kind, in the order in which they were added. Each read gives a copy."""

    def __init__(self, kind: type[T], store: Store) -> None:
        self._kind, self._store, self._table = kind, store, store.new_table()
        # Pickling only the values is twice as fast.
        self._values = attrgetter(*(one.name for one in fields(kind)))  # type: ignore[arg-type]

    def __setitem__(self, id_: str, record: T) -> None:
        self.put(id_, record)

    def __getitem__(self, id_: str) -> T:
        return self.with_size(id_)[0]

    def put(self, id_: str, record: T) -> int:
        """Returns its size in bytes."""
        self._store.sql(
            f"INSERT INTO {self._table} VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET value = ?2",
            _key(id_),
            data := pickle.dumps(self._values(record)),
        )
        return len(data)

    def with_size(self, id_: str) -> tuple[T, int]:
        for (data,) in self._store.sql(f"SELECT value FROM {self._table} WHERE id = ?", _key(id_)):
            return self._kind(*pickle.loads(data)), len(data)
        raise KeyError(id_)

    def __contains__(self, id_: object) -> bool:
        return bool(self._store.sql(f"SELECT 1 FROM {self._table} WHERE id = ?", _key(str(id_))))

    def __iter__(self) -> Iterator[str]:
        query, last = f"SELECT rowid, id FROM {self._table} WHERE rowid > ? LIMIT 1000", 0
        while rows := self._store.sql(query, last):
            yield from (id_.decode("utf-8", "surrogatepass") for _, id_ in rows)
            last = rows[-1][0]

    def __len__(self) -> int:
        return self._store.sql(f"SELECT max(rowid) FROM {self._table}")[0][0] or 0


def _key(id_: str) -> bytes:
    return id_.encode("utf-8", "surrogatepass")  # JSON allows half a surrogate pair


class _Recent:
    """Reads items, and keeps the latest with what their views have made of them."""

    def __init__(self, table: ById[Item]) -> None:
        self._table, self._lock, self._bytes = table, threading.Lock(), 0
        self._kept: OrderedDict[str, tuple[int, dict[tuple[_Change, ...], Item]]] = OrderedDict()

    def read(self, id_: str, changes: "tuple[_Change, ...]") -> Item:
        _, views = self._kept.get(id_) or self.keep(*self._table.with_size(id_))
        if (item := views.get(changes)) is None:
            item = views[()]
            for change, argument in changes:
                item = change(item, argument)
            views[changes] = item
        return item

    def keep(self, item: Item, size: int) -> "tuple[int, dict[tuple[_Change, ...], Item]]":
        with self._lock:
            self._bytes += size - self._kept.pop(item.id, (0, None))[0]
            kept = self._kept[item.id] = size, {(): item}
            while self._bytes > _RECENT_BYTES and len(self._kept) > _RECENT_ITEMS:
                self._bytes -= self._kept.popitem(last=False)[1][0]
        return kept


class Items:
    """One task's questions with their answers."""

    def __init__(self, store: Store) -> None:
        # Nothing here refers back to `self`, so the store is freed as soon as it is unused.
        self._table = ById(Item, store)
        self._recent = _Recent(self._table)
        self._view = cache(partial(_View, self._recent.read))

    def add(self, item: Item, gains_transcripts: bool = False) -> Item:
        """Returns an item that reads its texts from the store when they are used."""
        self._table[item.id] = replace(item, image=None) if item.image else item
        layout = Layout.of(item)
        return _StoredItem.of(item, self._view(layout, gains_transcripts or bool(item.transcripts)))

    def change(self, id_: str, change: Callable[[Item], None]) -> Item:
        """For answers that are written after the item was stored."""
        change(item := self._table[id_])
        self._recent.keep(item, self._table.put(id_, item))
        return item


@dataclass(frozen=True)
class Layout:
    """Which cases an item has. This is known without reading the item."""

    turns: range
    """The turns that are judged."""
    cases: tuple[tuple[int, tuple[str, ...]], ...]
    """If the data chooses them, each one's turn and models."""

    @staticmethod
    def of(item: Item) -> "Layout":
        if isinstance(item, _StoredItem):
            return item._view.layout
        turns = range(item.first_turn, len(item.questions) + 1)
        return Layout(turns, tuple(sorted(item.cases or ())))


_Change = tuple[Callable[[Item, Any], Item], Hashable]


@dataclass(frozen=True, eq=False)
class _View:
    """What many stored items share."""

    read: Callable[[str, tuple[_Change, ...]], Item]
    layout: Layout
    has_transcripts: bool
    changes: tuple[_Change, ...] = ()
    """Applied to each item as it is read."""
    _next: dict[_Change, "_View"] = field(default_factory=dict)

    def after(self, change: _Change) -> "_View":
        if change not in self._next:
            self._next[change] = replace(self, changes=(*self.changes, change), _next={})
        return self._next[change]


class _StoredItem(Item):
    """It cannot be changed. `dataclasses.replace` and `pickle` give an ordinary item."""

    __slots__ = ("_view",)
    _view: _View

    def __new__(cls, *values: Any, **named: Any) -> Any:
        return Item(*values, **named)

    @classmethod
    def of(cls, item: Item, view: _View) -> Item:
        made = object.__new__(cls)
        made.id, made.image, made._view = item.id, item.image, view
        return made

    def seen_with(self, models: Sequence[str]) -> Item:
        return self._after(Item.seen_with, tuple(models)) if self._view.has_transcripts else self

    def renamed(self, names: Mapping[str, str]) -> Item:
        return self._after(_renamed, tuple(names.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Item, tuple(getattr(self, one.name) for one in fields(Item))

    def _read(self) -> Item:
        return self._view.read(self.id, self._view.changes)

    def _after(self, change: Callable[[Item, Any], Item], argument: Hashable) -> Item:
        return self.of(self, self._view.after((change, argument)))


def in_memory(item: Item) -> Item:
    """An ordinary item, which is quicker where its texts are used many times."""
    if not isinstance(item, _StoredItem):
        return item
    whole = item._read()
    return replace(whole, image=item.image) if item.image else whole


def _renamed(item: Item, names: tuple[tuple[str, str], ...]) -> Item:
    return item.renamed(dict(names))


def _read_when_used(name: str) -> property:
    return property(lambda item: getattr(item._read(), name))


for _field in fields(Item):
    if _field.name not in ("id", "image"):
        setattr(_StoredItem, _field.name, _read_when_used(_field.name))


class Judgments:
    """Keeps each judgment as its line of judgments.jsonl."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._shared: dict[Hashable, Any] = {}

        @lru_cache(16)
        def calls(key: int) -> tuple[Call, ...]:
            return tuple(map(Call.from_json, json.loads(store.get(key))["calls"]))

        self._source = cache(partial(CallSource, calls))

    def add(self, judgment: Judgment, line: bytes) -> Judgment:
        """Makes the judgment small, and returns it. Its calls are read when they are used."""
        once = self._shared.setdefault
        judgment.calls = StoredCalls(self._source(judgment.call_facts), self._store.add(line))
        judgment.scores = _small(judgment.scores)
        judgment.groups = once(frozenset(judgment.groups.items()), judgment.groups)
        for name in ("task", "models", "status", "error", "winner", "choice", "by_order", "claims"):
            if value := getattr(judgment, name):
                setattr(judgment, name, once(value, value))
        return judgment

    def line(self, judgment: Judgment) -> bytes:
        assert isinstance(judgment.calls, StoredCalls)
        return self._store.get(judgment.calls.key)


class _Attributes:
    pass


def _small(scores: Mapping[str, Any]) -> dict[str, Any]:
    """The dicts of objects of one class share their keys (PEP 412), which halves their size."""
    small = vars(_Attributes())
    for model, score in scores.items():
        small[model] = score
    return small

"""Which of a task's questions a run takes: `--where` and `--ids`, and then `--limit`."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from judgebench.data.row_filter import RowFilter
from judgebench.errors import InputError, counted, listed
from judgebench.records.results import Part
from judgebench.records.rows import normal_id


class Candidate(NamedTuple):
    id: str
    is_kept: bool
    category: Hashable = None
    source: str = ""
    """Its part of a test of a judge."""


@dataclass(frozen=True)
class Choice:
    where: RowFilter | None = None
    ids: Sequence[object] | None = None
    limit: int | None = None
    seed: int = 0
    is_shared: bool = False
    """Whether to choose before the task's own `only`, so that several tasks get one choice."""

    @property
    def takes_all(self) -> bool:
        return not (self.where or self.limit) and self.ids is None

    def among(self, candidates: Iterable[Candidate]) -> tuple[Collection[str], Part | None]:
        """The ids to take. Unless they are all, also what a run records of that."""
        wanted = None if self.ids is None else set(map(normal_id, self.ids))
        unknown, total = set(wanted or ()), 0
        pools = defaultdict[str, dict[Hashable, list[str]]](lambda: defaultdict(list))
        for one in candidates:
            total += 1
            unknown.discard(one.id)
            if one.is_kept and (wanted is None or one.id in wanted):
                pools[one.source][one.category].append(one.id)
        if self.where:
            self.where.check_names()
        if unknown:
            raise InputError(f"there is no question with the id {listed(sorted(unknown))}.")
        if self.where and not pools:
            raise InputError(
                f"--where {self.where.written} keeps none of the {counted(total, 'question')}."
            )
        # The parts take turns, since each may be a test with a figure of its own.
        in_turn = chain(*zip_longest(*(self._shuffled(pool.values()) for pool in pools.values())))
        taken = set(islice(filter(None, in_turn), self.limit))
        if len(taken) == total:
            return taken, None
        kept = sum(len(ids) for pool in pools.values() for ids in pool.values())
        where = self.where.written if self.where and kept < total else None
        return taken, Part(taken=len(taken), kept=kept, total=total, where=where)

    def _shuffled(self, categories: Iterable[list[str]]) -> Iterator[str]:
        """Any start of this order is a random sample, in which each category has its share.

        Each category's questions are spaced evenly along the order, from a random offset. So each
        question is about as likely to be taken as any other, and no figure needs weights.
        """
        places: list[tuple[float, str]] = []
        for ids in categories:
            ids.sort(key=lambda id_: self._random("order", id_))
            offset = self._random("offset", ids[0])
            places += (((rank + offset) / len(ids), id_) for rank, id_ in enumerate(ids))
        return (id_ for _, id_ in sorted(places))

    def _random(self, *key: str) -> float:
        """From 0 to 1. It depends on no other row, and on no version of Python."""
        text = "\0".join((str(self.seed), *key)).encode("utf-8", "surrogatepass")
        return int.from_bytes(sha256(text).digest()[:8]) / 2**64

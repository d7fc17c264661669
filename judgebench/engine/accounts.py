"""The engine's state: what all runs share, and what each run has for itself."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from judgebench.engine.cache import ReplyCache
from judgebench.engine.money import Budget
from judgebench.engine.tally import Tally
from judgebench.records.messages import Reply
from judgebench.terminal import Reporter


@dataclass
class Shared:
    """Common to all the runs and batches that use the same connections."""

    concurrency: int
    budget: Budget | None
    cache: ReplyCache
    fetching: dict[str, asyncio.Task[Reply | None]] = field(default_factory=dict)
    """By key, so that a request which is on its way is not sent again."""
    sent: set[asyncio.Task[Any] | None] = field(default_factory=set)
    """Tasks whose call has gone out. It may be billed, so wait for its reply."""

    def __post_init__(self) -> None:
        self.slots = asyncio.Semaphore(self.concurrency)


@dataclass
class Account:
    """The state of one run, or of one batch that a `Grader` is given."""

    cache: ReplyCache
    reporter: Reporter
    tally: Tally = field(default_factory=Tally)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    cases_per_question: int = 1

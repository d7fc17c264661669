"""The base classes of everything that a plugin can provide."""

from abc import ABC, abstractmethod
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgebench.cases import Case, Judgment, Verdict
from judgebench.errors import CallError
from judgebench.judge import Judge, Steps
from judgebench.messages import Reply, Request

if TYPE_CHECKING:
    from judgebench.data.rows import Row
    from judgebench.stats import Estimate


class Backend(ABC):
    """Gets replies from one model. Constructing one must be quick, and must make no call."""

    name: str = ""
    """What results call it when it is passed as an object, and so has no `BACKEND/NAME`."""
    identity: str
    """Everything outside the request that decides the reply, such as endpoint and model.
    It goes into the cache key and the results, so it must hold no secret."""
    writes: bool = True
    """False if it can only give the probabilities of labels."""
    free: bool = False
    """True if calls cost nothing."""
    most_in_flight: int | None = None
    """The most calls that it can work on at once."""
    url: str | None = None
    """The provider's address, for looking up prices."""
    caveat: str | None = None
    """A warning that goes with all of its results."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` if it plainly cannot work, as with no key. This must be quick."""

    def prepare(self) -> None:  # noqa: B027
        """Do slow set-up. Runs once, in a thread, and only if some reply is not in the cache."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Make one call, or raise `CallError`. Never retry: the engine does that."""

    async def close(self) -> None:  # noqa: B027
        """Release connections. May be called without `prepare`."""


@dataclass(frozen=True)
class BatchJob:
    """The state of a batch job. `outcomes` has a reply or an error for each finished key."""

    ended: bool
    status: str
    outcomes: Mapping[str, Reply | CallError] = field(default_factory=dict)
    error: CallError | None = None
    """Why the job as a whole failed."""


class BatchBackend(Backend):
    """A backend whose provider also takes requests in bulk, which is what `--batch` needs."""

    batch_discount: float = 0.5

    @abstractmethod
    def split_batch(self, requests: Mapping[str, Request]) -> Iterator[list[str]]:
        """Group the keys into jobs that are within the provider's limits."""

    @abstractmethod
    async def upload_batch(self, requests: Mapping[str, Request]) -> str:
        """Hand over one job's requests without starting it, and return an id for the upload."""

    @abstractmethod
    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        """Start a job and return its id. If `maybe_started`, look for an existing one first."""

    @abstractmethod
    async def check_batch(self, job: str, requests: Mapping[str, Request]) -> BatchJob:
        """Look at a job. `requests` holds those of its requests that this run knows.

        Here and in `start_batch`, the remedy `fail` means that the provider no longer has it.
        """


class Executor(ABC):
    """Decides where a backend's calls are made."""

    @abstractmethod
    def place(self, backend: Backend, rebuild: Callable[[], Backend]) -> Backend:
        """Return a stand-in for `backend`. `rebuild` makes a copy of it, and can be pickled."""


class Protocol(ABC):
    """A way of judging a case. It does no I/O, and the same replies give the same verdict."""

    answers_per_case: int | None = 1
    """1: each model alone. 2: each model against the baseline, or all pairs. None: all at once."""
    uses_panel: bool = False
    """True if it asks all the run's judges itself, so that it is not run once for each."""
    asks: bool = True
    """False if it needs no judge, as when it reads the result out of the answer itself."""

    @abstractmethod
    def judge(self, case: Case, judge: Judge) -> Steps[Verdict]:
        """A generator built from `yield from judge.ask(...)` and `gather`."""


class Parser(ABC):
    """Reads the result out of a reply."""

    labels: tuple[str, ...] = ()
    """If given, the judge is asked for the probabilities of these first tokens."""
    samples: int = 0
    """If the judge gives no probabilities, the mean reading of this many replies stands in."""
    scale: tuple[float, float] | None = None
    """The range of the numbers it reads."""
    otherwise: Any = None
    """What it reads in place of failing, to mimic a faulty script. Such readings are reported."""

    def request_params(self) -> Mapping[str, Any]:
        """Parameters that make a reply readable, such as `response_format`."""
        return {}

    def for_case(self, case: Case) -> "Parser":
        """The parser for one case, if what can be read depends on the case's data."""
        return self

    def placeholder(self, text: str) -> Any:
        """A reading with which a dry run goes on to the next round. `text` is made up."""
        return None

    @abstractmethod
    def read(self, reply: Reply) -> Any:
        """Return the result by position, as JSON data, or raise `Unreadable`."""


@dataclass(frozen=True)
class Figure:
    """One number about one model, with the counts of the cases behind it."""

    model: str
    metric: str
    estimate: "Estimate"
    n: int
    failed: int = 0
    missing: int = 0
    headline: bool = False
    """Whether this is a figure to report."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """More fields for its row of results.json, such as `p` or `rank`."""

    @classmethod
    def over(
        cls,
        judgments: Iterable[Judgment],
        model: str,
        metric: str,
        estimate: "Estimate",
        headline: bool = False,
    ) -> "Figure":
        """A figure whose counts are those of `judgments`."""
        counts = {"ok": 0, "failed": 0, "missing": 0}
        for judgment in judgments:
            counts[judgment.status] += judgment.weight
        return cls(
            model, metric, estimate, counts["ok"], counts["failed"], counts["missing"], headline
        )


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers, shown under the figures and saved with them."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Aggregator(ABC):
    """Turns judgments into figures."""

    metrics: Sequence[str] | None = None
    """The names of its figures, if known beforehand, so that a misspelt gate costs nothing."""

    @abstractmethod
    def figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        """`judgments` includes the failed and missing ones: count them, and never score them.

        To keep large runs small, their calls may lack the text of the reply.
        """

    def group_figures(self, judgments: Sequence[Judgment]) -> Iterable[Figure]:
        """The figures of one group, such as a category."""
        return self.figures(judgments)

    def findings(
        self, judgments: Sequence[Judgment], figures: Sequence[Figure]
    ) -> Iterable[str | Table]:
        """A plain sentence of conclusion, and any tables, given its figures for all cases."""
        return ()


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


class Format:
    """Another tool's files. Override only the parts that apply."""

    suffix: str = ".jsonl"
    """Ends the default name of an exported file."""

    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        """Whether a file that starts with this row is an answers file of this format."""
        return False

    def read_answers(self, rows: Iterable["Row"]) -> Iterable["Row"]:
        """Rewrite rows to hold `answer` and, where known, `id`, `question` and `reference`."""
        raise NotImplementedError

    def holds_judgments(self, row: Mapping[str, Any]) -> bool:
        """Whether a file that starts with this row is a judgment file of this format."""
        return False

    def read_judgments(self, rows: Iterable["Row"], name: str, upstream_rules: bool) -> Recorded:
        """Return one judgment per row, duplicates included. `name` is the file's stem."""
        raise NotImplementedError

    def export(self, recorded: Recorded, path: Path) -> int | None:
        """Write the judgments of one task. Return the number of rows, unless it is one for each."""
        raise NotImplementedError


class Command(ABC):
    """A subcommand of `judgebench`. Import what is heavy inside `run`."""

    summary: str

    @abstractmethod
    def configure(self, parser: ArgumentParser) -> None:
        """Declare the command's flags."""

    @abstractmethod
    def run(self, args: Namespace) -> int:
        """Do the job and return the exit code."""

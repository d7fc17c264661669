"""The contracts of backends and executors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from judgebench.errors import CallError
from judgebench.records.messages import Reply, Request


class Backend(ABC):
    """Gets replies from one model. Constructing one must be quick, and must make no call."""

    name: str = ""
    """What results call it when it is passed as an object, and so has no `BACKEND/NAME`."""
    identity: str
    """Everything outside the request that decides the reply, such as endpoint and model.
    It goes into the cache key and the results, so it must hold no secret."""
    writes: bool = True
    """False if it can only give the probabilities of labels, or a score."""
    gives_probabilities: bool = True
    """False if it is known to give no log-probabilities, so that `--dry-run` counts samples."""
    scores: bool = False
    """True for a reward model: it is sent a conversation, and its reply is one number."""
    takes_response_format: bool = False
    """True if it can hold a reply to a JSON schema. If not, a parser's schema is kept from it."""
    free: bool = False
    """True if calls cost nothing."""
    most_in_flight: int | None = None
    """The most calls that it can work on at once."""
    url: str | None = None
    """The provider's address, for looking up prices."""
    caveat: str | None = None
    """A warning that goes with all of its results."""
    task_caveats: Mapping[str, str] = {}
    """By a task's name, a warning for that task alone, such as its measured accuracy there."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` if it plainly cannot work, as with no key. This must be quick."""

    def prepare(self) -> None:  # noqa: B027
        """Do slow set-up. Runs once, in a thread, and only if some reply is not in the cache."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Make one call, or raise `CallError`. Never retry: the engine does that."""

    def unload(self) -> None:  # noqa: B027
        """Free what `prepare` loaded, before the next `--model` is asked. No more calls follow."""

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

"""The contract of a parser."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from judgebench.records.cases import Case
from judgebench.records.messages import Reply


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

    def for_parts(self, claims: Sequence[str]) -> "Parser":
        """The parser for one reply about all of these claims."""
        return self

    def placeholder(self, text: str) -> Any:
        """A reading with which a dry run goes on to the next round. `text` is made up."""
        return None

    @abstractmethod
    def read(self, reply: Reply) -> Any:
        """Return the result by position, as JSON data, or raise `Unreadable`.

        A result that `reply.graded` also holds may be a quotation, and not the judge's own.
        """

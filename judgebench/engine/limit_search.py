"""Find a token limit that a server takes, when it has refused the one that was wanted.

A limit is only a ceiling, so a reply that ends by itself under a lower one is the same reply.
"""

from dataclasses import dataclass
from math import inf

_SMALLEST_STEP = 64


@dataclass
class LimitSearch:
    """For one request. It halves the range between a limit that cut, and one that was refused."""

    most: float = inf
    """The highest limit for the next call."""
    refused: float = inf
    cut: int = 0

    def lower(self, refused: int, least: int = 0) -> bool:
        """Whether a lower limit is worth a try."""
        self.refused = refused
        return refused > least and self._halve(least)

    def higher(self, cut: int) -> bool:
        """Whether a higher limit is worth a try."""
        self.cut = cut
        return self._halve(0)

    def _halve(self, least: int) -> bool:
        self.most = max((self.cut + self.refused) / 2, least)
        return self.refused - self.cut >= max(2 * _SMALLEST_STEP, self.refused / 8)

"""List the rows that have some problem, for a warning or an error."""

from judgebench.errors import InputError, one_line


class Places:
    """Counts the rows that have some problem, and remembers only the first few."""

    def __init__(self) -> None:
        self._first: list[str] = []
        self._number = 0

    def add(self, text: str) -> None:
        self._number += 1
        if self._number <= 10:
            self._first.append(one_line(text))

    def __len__(self) -> int:
        return self._number

    def listed(self, most: int, separator: str = ", ") -> str:
        rest = [f"and {self._number - most:,} more"] if self._number > most else []
        return separator.join(self._first[:most] + rest)

    def refuse(self, advice: str) -> None:
        """Raises an error, unless there is none."""
        if self:
            raise InputError(self.listed(10, "\n") + "\n" + advice)

"""Read a row of stars, such as ★★☆."""

import re

from judgebench import Parser, Reply, Unreadable


class Stars(Parser):
    def __init__(self, scale: tuple[float, float]) -> None:  # the task's, since it has that name
        self._length = int(scale[1])

    def read(self, reply: Reply) -> int:
        rows: set[str] = set(re.findall("[★☆]+", reply.text))
        if [len(row) for row in rows] != [self._length]:
            raise Unreadable(f"it does not hold one row of {self._length} stars")
        return rows.pop().count("★")

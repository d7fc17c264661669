"""A judge that needs no model: it gives a star for each line with the right syllables."""

import re

from judgebench import Backend, Reply, Request


class SyllableCounter(Backend):
    free = True

    def __init__(self, tolerance: int = 0) -> None:
        self._tolerance = tolerance
        self.identity = f"syllables within {tolerance}"  # an option that changes replies goes here

    async def complete(self, request: Request) -> Reply:
        poem = request.messages[-1].content.partition("<poem>")[2].partition("</poem>")[0]
        counts = [len(re.findall("[aeiouy]+", line.lower())) for line in poem.strip().splitlines()]
        right = sum(
            abs(got - wanted) <= self._tolerance
            for got, wanted in zip(counts, (5, 7, 5), strict=False)
        )
        return Reply(f"Syllables: {counts}\n{'★' * right}{'☆' * (3 - right)}")

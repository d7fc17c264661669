"""Read one score from a JSON object."""

from collections.abc import Mapping
from typing import Any

from judgebench import Parser, Reply
from judgebench.records.rubrics import Criterion
from judgebench_plugins.parsers.rubric import RubricParser
from judgebench_plugins.parsers.text import on_scale


class JsonScoreParser(Parser):
    """`{"score": 7}` or `{"score": "7"}`, beside any other members. `key` names another member.

    `json_mode` asks the server for JSON. Quotations and cut replies are treated as for a rubric.
    """

    def __init__(
        self, key: str = "score", json_mode: bool = True, scale: tuple[float, float] = (1, 10)
    ) -> None:
        self.scale: tuple[float, float] = scale
        self._key, self._json_mode = key, json_mode
        self._reader = RubricParser([Criterion(key, "", dict.fromkeys(map(round, scale), ""))])

    def request_params(self) -> Mapping[str, Any]:
        return {"response_format": {"type": "json_object"}} if self._json_mode else {}

    def placeholder(self, text: str) -> float:
        return sum(self.scale) / 2

    def read(self, reply: Reply) -> float:
        return on_scale(self._reader.scores(reply)[self._key], self.scale)

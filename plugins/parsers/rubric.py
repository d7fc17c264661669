"""Ask for, and read, a JSON object with an analysis and a score for each criterion."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench import Criterion, InputError, Parser, Reply, Unreadable
from judgebench_plugins.parsers.json_objects import Pairs, json_objects
from judgebench_plugins.parsers.text import FULL_WIDTH, SCORE, only, stated_score, thinking_ends

_PLACEHOLDER = re.compile(r"[.…\s]*|<[^<>]*>")


class RubricParser(Parser):
    """The reply is checked against the criteria whether or not the server kept to the schema."""

    def __init__(self, criteria: Sequence[Criterion]) -> None:
        if not criteria:
            raise InputError("this parser needs the task to have `criteria`.")
        self._criteria = criteria
        if len({_key(criterion.name) for criterion in criteria}) < len(criteria):
            raise InputError("two criteria differ only in case or punctuation. Rename one.")

    def request_params(self) -> Mapping[str, Any]:
        schema = _object({c.name: _entry_schema(c) for c in self._criteria})
        shape = {"name": "grades", "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": shape}}

    def placeholder(self, text: str) -> dict[str, float]:
        return {criterion.name: sum(criterion.scale) / 2 for criterion in self._criteria}

    def read(self, reply: Reply) -> dict[str, int]:
        objects = list(json_objects(text := reply.text))
        if not objects and not text.isascii():
            objects = list(json_objects(text := text.translate(FULL_WIDTH)))
        start = thinking_ends(text, [stretch for stretch, _ in objects])
        answers = (pairs for stretch, pairs in objects if stretch.start >= start)
        stated = [scores for pairs in answers for scores in self._scores_in(pairs)]
        scores = only(stated, "complete set of scores")
        for criterion in self._criteria:
            if scores[criterion.name] not in criterion.levels:
                raise Unreadable(f"its score for {criterion.name} is not one of the levels")
        return {name: int(value or 0) for name, value in scores.items()}

    def _scores_in(self, pairs: Pairs, depth: int = 0) -> Iterator[dict[str, float | None]]:
        entries = {c.name: _members(pairs, c.name) for c in self._criteria}
        if not all(entries.values()):
            for _, inner in pairs if depth < 2 else ():  # such as {"evaluation": {...}}
                if isinstance(inner, Pairs):
                    yield from self._scores_in(inner, depth + 1)
            return
        scores = {c.name: _score(entries[c.name], c) for c in self._criteria}
        off_scale = all(scores[c.name] not in c.levels for c in self._criteria)
        if not (off_scale and all(_is_blank(found[0]) for found in entries.values())):
            yield scores


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _members(pairs: Pairs, name: str) -> list[Any]:
    wanted = _key(name)
    return [value for key, value in pairs if key == name or _key(key) == wanted]


def _score(entries: list[Any], criterion: Criterion) -> float | None:
    values = [v for e in entries for v in (_members(e, "score") if isinstance(e, Pairs) else [e])]
    numbers = [_number(value, criterion) for value in values]
    return only(numbers, f"score for {criterion.name}") if numbers else None


def _number(value: object, criterion: Criterion) -> float | None:
    if isinstance(value, str) and re.fullmatch(SCORE, text := value.translate(FULL_WIDTH).strip()):
        return stated_score(text, criterion.scale)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _is_blank(entry: object) -> bool:
    analyses = _members(entry, "analysis") if isinstance(entry, Pairs) else []
    return bool(analyses) and bool(_PLACEHOLDER.fullmatch(str(analyses[0])[:200]))


def _entry_schema(criterion: Criterion) -> dict[str, Any]:
    # A model writes the fields in this order, so it reasons before it scores.
    score = {"type": "integer", "enum": list(criterion.levels)}
    return _object({"analysis": {"type": "string"}, "score": score})


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }

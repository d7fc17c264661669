"""Ask for, and read, a JSON object with an analysis and a score for each criterion."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgebench import InputError, Parser, Reply, Unreadable
from judgebench.records.rubrics import Criterion
from judgebench_plugins.parsers.json_objects import Pairs, json_objects
from judgebench_plugins.parsers.text import (
    LABEL,
    SCORE,
    ZERO_WIDTH,
    Graded,
    disowns_next_line,
    is_cut,
    leads_on,
    names_a_draft,
    only,
    opens_quotation,
    plain_characters,
    stated_score,
    thinking_ends,
)
from judgebench_plugins.parsers.wording import (
    after_verdict,
    announces,
    concludes,
    denies,
    is_hedged,
)

_PLACEHOLDER = re.compile(r"[.…\s]*|<[^<>]*>")
_LINE_START = re.compile(rf"\s*+(?:```(?:json)? ?|(?!>){LABEL})")
_LINE_END = re.compile(r"[`.\t ]*+(?:[\r\n]|<\||</s>|\Z)")
_OBJECT_ON_NEW_LINE = re.compile(r"^[ \t]*+\{", re.M)
_NAME = re.compile(r"""(?:^|["'{,])([^\n"'{,:]{1,80}+)["']?[ *]{0,3}:""", re.M)
_OPENING_FENCE = re.compile(r"`{1,9}(?:json)?\s*\Z")
_CONTEXT = 200
_PASS_OR_FAIL = {"true": 1, "yes": 1, "pass": 1, "false": 0, "no": 0, "fail": 0}

Scores = dict[str, float | None]


class RubricParser(Parser):
    """The reply is checked against the criteria whether or not the server kept to the schema."""

    reason_key, result_key, noun = "analysis", "score", "score"

    def __init__(self, criteria: Sequence[Criterion]) -> None:
        if not criteria:
            raise InputError("this parser needs the task to have `criteria`.")
        self._criteria = criteria
        if len({_key(criterion.name) for criterion in criteria}) < len(criteria):
            raise InputError("two criteria differ only in case or punctuation. Rename one.")

    def request_params(self) -> Mapping[str, Any]:
        schema = object_schema({c.name: _entry_schema(c) for c in self._criteria})
        shape = {"name": "grades", "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": shape}}

    def placeholder(self, text: str) -> dict[str, float]:
        return {criterion.name: sum(criterion.scale) / 2 for criterion in self._criteria}

    def read(self, reply: Reply) -> dict[str, int]:
        scores = self.scores(reply)
        for criterion in self._criteria:
            if scores[criterion.name] not in criterion.levels:
                raise Unreadable(f"its {self.noun} for {criterion.name} is not one of the levels")
        return {name: int(value or 0) for name, value in scores.items()}

    def scores(self, reply: Reply) -> Scores:
        """What the reply states, on the levels or not. None stands for what is not a number."""
        objects = list(json_objects(text := reply.text.translate(ZERO_WIDTH)))
        if not objects and not text.isascii():
            objects = list(json_objects(text := plain_characters(text)))
        start = thinking_ends(text, reply, [stretch for stretch, _ in objects])
        answer = text[start:]
        moved = [
            (range(s.start - start, s.stop - start), p) for s, p in objects if s.start >= start
        ]
        return only(self._stated(answer, moved, reply), f"complete set of {self.noun}s")

    def _stated(
        self, text: str, objects: Sequence[tuple[range, Pairs]], reply: Reply
    ) -> list[Scores]:
        """The sets of scores that count. An object on its own lines outranks prose above it."""
        alone: list[Scores] = []
        in_prose: list[Scores] = []
        unclear: list[Scores] = []
        graded, is_stated, end = Graded(reply), False, 0
        for stretch, pairs in objects:
            found = list(self._scores_in(pairs))
            if found:
                end = stretch.stop
            if not (stated := [scores for scores in found if scores]):
                continue
            before, after = _around(text, stretch)
            stands = _stands(before, after)
            is_alone = stands and _is_alone(before, after, is_cut(reply))
            closes = is_alone and not text[stretch.stop :].strip("`. \t\r\n")
            if self._is_held(pairs, graded):
                is_own = is_alone and not _is_set_off(before) and self._is_top(pairs)
                if not (is_own and closes) or _is_copied(text, stretch, graded):
                    unclear += stated if is_own else []
                    continue
            elif closes:
                unclear.clear()
            if is_alone:
                alone += stated
                in_prose.clear()
            elif not is_cut(reply):
                in_prose += stated
            is_stated = is_stated or is_alone or (stands and not is_cut(reply))
        if is_stated and (
            self._starts_again(text[end:], bool(alone)) or self._concludes(text[end:])
        ):
            raise Unreadable(f"its closing {self.noun}s are incomplete")
        return alone + in_prose + unclear if is_stated else []

    def _is_held(self, pairs: Pairs, graded: Graded, depth: int = 0) -> bool:
        """Whether the graded answer has each of these scores, written in the same way."""
        if not self._is_top(pairs):
            inner = (value for _, value in pairs if isinstance(value, Pairs) and depth < 2)
            return any(self._is_held(value, graded, depth + 1) for value in inner)
        for criterion in self._criteria:
            name, entry = next(pair for pair in pairs if _key(pair[0]) == _key(criterion.name))
            is_object = isinstance(entry, Pairs)
            values = _members(entry, self.result_key) if is_object else [entry]
            written = (f"{self.result_key if is_object else name}:{value}" for value in values)
            if not graded.hold(f"{name}:") or not any(map(graded.hold, written)):
                return False
        return True

    def _is_top(self, pairs: Pairs) -> bool:
        return all(_members(pairs, criterion.name) for criterion in self._criteria)

    def _concludes(self, rest: str) -> bool:
        """Whether the closing line gives a result of its own, and is no remark on a criterion."""
        line = _plain(rest.strip().rpartition("\n")[2][:_CONTEXT])
        names = {_key(criterion.name) for criterion in self._criteria}
        return concludes(line) and (len(names) == 1 or _key(line.partition(":")[0]) not in names)

    def _starts_again(self, rest: str, needs_object: bool) -> bool:
        """Whether the text after the last whole set of scores names a criterion to score it."""
        if needs_object:
            opening = _OBJECT_ON_NEW_LINE.search(rest)
            rest = rest[opening.start() :] if opening else ""
        names = {_key(criterion.name) for criterion in self._criteria}
        return any(_key(name) in names for name in _NAME.findall(rest))

    def _scores_in(self, pairs: Pairs, depth: int = 0) -> Iterator[Scores]:
        """Each whole set of scores. A blank template gives an empty one."""
        entries = {c.name: _members(pairs, c.name) for c in self._criteria}
        if not all(entries.values()):
            for key, inner in pairs if depth < 2 else ():  # such as {"evaluation": {...}}
                if isinstance(inner, Pairs) and not is_hedged(key.lower().replace("_", " ")):
                    yield from self._scores_in(inner, depth + 1)
            return
        scores = {c.name: self._score(entries[c.name], c) for c in self._criteria}
        off_scale = all(scores[c.name] not in c.levels for c in self._criteria)
        is_template = off_scale and all(self._is_blank(found[0]) for found in entries.values())
        yield {} if is_template else scores

    def _score(self, entries: list[Any], criterion: Criterion) -> float | None:
        values = (_members(e, self.result_key) if isinstance(e, Pairs) else [e] for e in entries)
        numbers = [_number(value, criterion) for own in values for value in own]
        return only(numbers, f"{self.noun} for {criterion.name}") if numbers else None

    def _is_blank(self, entry: object) -> bool:
        reasons = _members(entry, self.reason_key) if isinstance(entry, Pairs) else []
        return bool(reasons) and bool(_PLACEHOLDER.fullmatch(str(reasons[0])[:200]))


def _around(text: str, stretch: range) -> tuple[str, str]:
    before = text[max(0, stretch.start - _CONTEXT) : stretch.start]
    after = text[stretch.stop : stretch.stop + _CONTEXT]
    return _plain(before), _plain(after)


def _plain(text: str) -> str:
    return plain_characters(text).lower().replace("*", "")


def _stands(before: str, after: str) -> bool:
    """Whether the words around an object give it as the judge's verdict."""
    above, _, line_start = _OPENING_FENCE.sub("", before).rpartition("\n")
    if (
        opens_quotation(before)
        or disowns_next_line(above.rstrip())
        or not announces(line_start.lstrip())
    ):
        return False
    line_end, _, below = after.partition("\n")
    is_ended = _LINE_END.match(after) or after_verdict(line_end.lstrip("`")) is not None
    below = below.lstrip("` \r\n").partition("\n")[0]
    return bool(is_ended) and not denies(below)


def _is_alone(before: str, after: str, is_cut_off: bool) -> bool:
    """Whether the object has its lines to itself, but for a short label."""
    line_start = before.rpartition("\n")[2]
    if is_cut_off and names_a_draft(line_start):
        return False
    return bool(_LINE_START.fullmatch(line_start) and _LINE_END.match(after))


def _is_set_off(before: str) -> bool:
    """Whether it looks as a quotation would. A code block that is the whole reply does not."""
    lead = _OPENING_FENCE.sub("", before)
    is_code = lead != before or lead.rpartition("\n")[2].startswith(("    ", "\t"))
    return bool(lead.strip()) and (is_code or leads_on(lead.rstrip().rpartition("\n")[2]))


def _is_copied(text: str, stretch: range, graded: Graded) -> bool:
    """Whether the closing object is the answer's, and not the judge's with the same scores."""
    written, before = text[stretch.start : stretch.stop], text[: stretch.start]
    is_code = before.count("```") % 2 == 1
    return graded.lead_up_to(written) or (is_code and graded.hold(written))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _members(pairs: Pairs, name: str) -> list[Any]:
    wanted = _key(name)
    return [value for key, value in pairs if key == name or _key(key) == wanted]


def _number(value: object, criterion: Criterion) -> float | None:
    if criterion.scale == (0, 1) and isinstance(value, bool | str):
        value = _PASS_OR_FAIL.get(str(value).strip().lower(), value)
    if isinstance(value, str) and re.fullmatch(SCORE, text := plain_characters(value).strip()):
        return stated_score(text, criterion.scale)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _entry_schema(criterion: Criterion) -> dict[str, Any]:
    # A model writes the fields in this order, so it reasons before it scores.
    score = {"type": "integer", "enum": list(criterion.levels)}
    return object_schema({"analysis": {"type": "string"}, "score": score})


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }

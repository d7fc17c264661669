"""What is judged, and the record of judging it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, NamedTuple

from judgebench.records.messages import Image, Message, Reply
from judgebench.records.outcomes import Outcome
from judgebench.records.transcripts import Transcript, as_history, one_reference

TIE = "tie"
CHECKS = "checks"
"""The task under which a run keeps the results of its checks."""
NOT_REACHED = "not reached"
"""The `error` of a case that a run stopped before. It is part of the run folder's format."""

_PLAIN = Transcript()

Score = float | Mapping[str, float]
"""A number, or for a rubric a number per criterion."""


@dataclass(slots=True)
class Item:
    """One question, with everything joined to it. Each tuple of texts has one per turn."""

    id: str
    questions: tuple[str, ...]
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The other columns of the question's row."""
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    references: tuple[str, ...] = ()
    image: Image | None = None
    first_turn: int = 1
    """Turns before this one are context, and are not judged."""
    where: str = ""
    cases: dict[tuple[int, tuple[str, ...]], tuple[Outcome, ...]] | None = None
    """If the data chooses the cases: the labels of each, by (turn, models)."""
    position: int = 0
    """Its place in its file, from 0."""
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    """By model, what its answer has beyond its text and what the question supplies."""
    prompt: Transcript | None = None
    """The messages that the question supplies, if they hold tool calls."""
    whole: "Item | None" = field(default=None, repr=False, compare=False)
    """In what `seen_with` returns, the item that it is a view of."""

    @property
    def history(self) -> tuple[Message, ...]:
        """The messages that the question supplies before its first turn."""
        if self.prompt:
            return self.prompt.history
        return tuple(Message(m["role"], m["content"]) for m in self.fields.get("history") or ())

    def transcript(self, model: str, turn: int | None = None) -> Transcript:
        """The model's whole side of the question, up to a turn or to the last."""
        if self.whole:
            return replace(self.whole, answers=self.answers).transcript(model, turn)
        own = (self.transcripts.get(model) or _PLAIN).at_turn(turn)
        asked = self.prompt and self.prompt.turns
        asked = asked or tuple((Message("user", text),) for text in self.questions)
        answered = zip(asked, self.answers.get(model, ()), strict=False)
        turns = own.turns or tuple((*q, Message("assistant", text)) for q, text in answered)
        fields = {**self.fields, **own.fields} if own.fields else self.fields
        references = own.references or self.references
        return Transcript(own.history or self.history, turns[:turn], fields, references[:turn])

    def seen_with(self, models: Sequence[str]) -> "Item":
        """This question, with the fields, history and references that these models all have."""
        if not self.transcripts:
            return self
        whole = self.whole or self
        owns = [self.transcripts.get(model) or _PLAIN for model in models]
        if not any(own.fields or own.history or own.references for own in owns):
            return replace(whole, answers=self.answers) if self.whole else self
        first, *others = (own.fields_beside(whole.fields) for own in owns)
        for fields, own in zip((first, *others), owns, strict=True):
            fields |= {"history": as_history(own.history)} if own.history else {}
        agreed = {k: v for k, v in first.items() if all(k in o and o[k] == v for o in others)}
        distinct = sorted({own.references for own in owns if own.references})
        by_turn = (list(filter(None, texts)) for texts in zip(*distinct, strict=False))
        references = tuple(map(one_reference, by_turn)) or whole.references
        return replace(self, fields=agreed, references=references, whole=whole)

    def renamed(self, names: Mapping[str, str]) -> "Item":
        return replace(
            self,
            answers={names.get(model, model): v for model, v in self.answers.items()},
            transcripts={names.get(model, model): v for model, v in self.transcripts.items()},
            whole=self.whole and self.whole.renamed(names),
        )


@dataclass(frozen=True, slots=True)
class Case:
    """One turn of one question, and the models whose answers are judged together."""

    item: Item
    turn: int
    models: tuple[str, ...]

    @property
    def question(self) -> str:
        return self.item.questions[self.turn - 1]

    def answer(self, model: str) -> str:
        return self.item.answers[model][self.turn - 1]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a protocol concludes, by model name."""

    scores: Mapping[str, Score] = field(default_factory=dict)
    winner: str | None = None
    """A model's name, or `tie`."""
    choice: str | None = None
    """The class of the case's one answer. In a taxonomy, its path, such as `unsafe/fraud`."""
    preference: float | None = None
    """The last model's share of a battle, where the judge says more than who won."""
    strength: float = 1
    """How much the battle weighs in a win rate."""
    by_order: tuple[str, ...] = ()
    """The winner with the answers in the case's order, and with them swapped."""
    claims: tuple[str, ...] = ()
    """The class of each claim, where an answer is judged claim by claim."""
    confidence: float | None = None
    """From 0 to 1, where the protocol can tell. A cascade goes by it."""
    claim_texts: tuple[str, ...] = ()
    """The claims themselves. A panel votes on them only if its judges found the same ones."""


@dataclass(slots=True)
class Call:
    """One reply from a judge, and what the parser read in it, by position."""

    judge: str
    sample: int
    order: tuple[str, ...]
    reply: str | None
    reading: Any
    step: str = ""
    attempt: int = 0
    error: str | None = None
    finish_reason: str | None = None
    served: str | None = None
    logprobs: Mapping[str, float] | None = None
    key: str = ""
    role: str = ""
    """Who the judge was asked to be, or its turn in a debate."""
    sampled: bool = False
    """Whether it is one of the samples that stand in for probabilities."""
    stand_in: bool = False
    """Whether the reply was unreadable, and the reading is the parser's `otherwise`."""
    part: int = 0
    """The number of the claim or checklist criterion that it is about, from 1."""
    part_text: str = ""
    """The claim."""
    part_texts: tuple[str, ...] = ()
    """The claims, if it is about several. `part` is then the number of the first."""
    cost_usd: float | None = None
    """What the reply costs, cached or not, with no batch discount. None if that is not known."""

    @property
    def claims(self) -> list[tuple[int, str, Any]]:
        """The number, the text and the reading of each claim that it gave a verdict on."""
        if self.reading is None:
            return []
        if not self.part_texts:
            return [(self.part, self.part_text, self.reading)] if self.part else []
        return list(zip(count(self.part), self.part_texts, self.reading, strict=False))

    def as_reply(self) -> Reply:
        if self.reply is None:
            return Reply("", None, cost_usd=self.cost_usd, error=self.error or "no reply")
        return Reply(
            self.reply,
            self.finish_reason or "stop",
            self.served,
            logprobs=self.logprobs,
            cost_usd=self.cost_usd,
            key=self.key,
            cached=True,
        )

    def to_json(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _CALL_ALWAYS}
        row.update({name: value for name in _CALL_IF_SET if (value := getattr(self, name))})
        return row if self.cost_usd is None else {**row, "cost_usd": self.cost_usd}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Call":
        known = {name: row[name] for name in (*_CALL_ALWAYS, *_CALL_IF_SET) if name in row}
        tuples = {name: tuple(row.get(name, ())) for name in ("order", "part_texts")}
        return cls(**{**known, **tuples}, cost_usd=row.get("cost_usd"))


_CALL_ALWAYS = ("judge", "sample", "order", "reply", "reading")
_CALL_IF_SET = (
    *("step", "part", "part_text", "part_texts", "role", "attempt", "sampled", "stand_in"),
    *("error", "finish_reason", "served", "logprobs", "key"),
)


class CallFacts(NamedTuple):
    """What is often asked about a case's calls, and known without reading them."""

    judges: tuple[str, ...]
    has_stand_in: bool
    is_sampled: bool
    """Whether written replies stood in for probabilities."""
    is_repeated: bool


@dataclass(frozen=True)
class CallSource:
    """What the stored calls of many cases share."""

    read: Callable[[int], Sequence[Call]]
    facts: CallFacts
    _renamings: dict[Any, "CallSource"] = field(default_factory=dict, compare=False)

    def renamed(self, names: Mapping[str, str]) -> "CallSource":
        read = self.read
        source = CallSource(lambda key: _renamed_calls(read(key), names), self.facts)
        return self._renamings.setdefault(tuple(names.items()), source)


class StoredCalls(Sequence[Call]):
    """A case's calls, read from the store each time that they are used."""

    __slots__ = ("key", "source")

    def __init__(self, source: CallSource, key: int) -> None:
        self.source, self.key = source, key

    def __iter__(self) -> Iterator[Call]:
        return iter(self.source.read(self.key))

    def __getitem__(self, place: Any) -> Any:
        return self.source.read(self.key)[place]

    def __len__(self) -> int:
        return len(self.source.read(self.key))

    def __bool__(self) -> bool:
        return bool(self.source.facts.judges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def _renamed_calls(calls: Sequence[Call], names: Mapping[str, str]) -> Sequence[Call]:
    if isinstance(calls, StoredCalls):
        return StoredCalls(calls.source.renamed(names), calls.key)
    return tuple(replace(c, order=tuple(names.get(m, m) for m in c.order)) for c in calls)


_VERDICT_IF_SET = {"choice": None, "preference": None, "strength": 1, "by_order": (), "claims": ()}


@dataclass(slots=True)
class Judgment:
    """The outcome of one case. Only one whose status is `ok` has the fields of a `Verdict`."""

    task: str
    id: str
    turn: int
    models: tuple[str, ...]
    status: Literal["ok", "failed", "missing"]
    scores: Mapping[str, Any] = field(default_factory=dict)
    winner: str | None = None
    error: str | None = None
    calls: Sequence[Call] = ()
    groups: Mapping[str, str] = field(default_factory=dict)
    """The fields by which figures are broken down, such as the category."""
    preference: float | None = None
    labels: tuple[Outcome, ...] = ()
    weight: int = 1
    """How many independent battles it stands for, in a file of counts."""
    item: Item | None = field(default=None, repr=False, compare=False)
    """The question and answers, where the source has them. They are stored apart."""
    choice: str | None = None
    strength: float = 1
    by_order: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    notes: tuple[Outcome, ...] = ()
    """The rows of `--labels` that have a note, even with no label. They are not stored."""
    sample: int = 0
    """Which of its model's answers to the question it is about, from 1, if there are several."""
    open_scale: bool = False
    """Whether its scores have no fixed scale, as a reward model's have none."""
    fails_answer: bool = False
    """Whether it failed through the fault of the app under test. `pass_rate` then counts it."""
    same_as: str = field(default="", compare=False)
    """The id of an earlier row that asks the same. It is found from the items, and not stored."""
    confidence: float | None = field(default=None, compare=False)
    """As in `Verdict`. It is not stored."""
    outside_pilot: "Judgment | None" = None
    """For a case of a cascade's pilot, the verdict that it would have had as any other case."""

    @property
    def question_id(self) -> str:
        """The unit of every interval and test. Rows that ask the same thing share it."""
        return self.same_as or self.id

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def is_unscored(self) -> bool:
        """Whether it has no verdict from the judge. A parser's fallback score does not count."""
        return self.status != "ok" or self.call_facts.has_stand_in

    @property
    def judges(self) -> tuple[str, ...]:
        return self.call_facts.judges

    @property
    def call_facts(self) -> CallFacts:
        if type(calls := self.calls) is StoredCalls:
            return calls.source.facts
        return CallFacts(
            tuple({call.judge: None for call in calls}),
            any(call.stand_in for call in calls),
            any(call.sampled for call in calls),
            any(call.sample for call in calls),
        )

    def conclude(self, verdict: "Verdict | Judgment") -> None:
        for name in ("scores", "winner", "confidence", *_VERDICT_IF_SET):
            setattr(self, name, getattr(verdict, name))
        self.by_order, self.claims = tuple(self.by_order), tuple(self.claims)

    def points(self, model: str) -> float:
        """What the model earned in a battle: 1 for a win and half for a tie, or its share."""
        if self.preference is not None:
            return self.preference if model == self.models[-1] else 1 - self.preference
        return points_for(model, self.winner)

    def renamed(self, names: Mapping[str, str]) -> "Judgment":
        """A copy in which the models in `names` have their new names."""

        def each(models: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(model, model) for model in models)

        def keyed(by_model: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(model, model): value for model, value in by_model.items()}

        return replace(
            self,
            models=each(self.models),
            scores=keyed(self.scores),
            winner=self.winner and names.get(self.winner, self.winner),
            by_order=each(self.by_order),
            calls=_renamed_calls(self.calls, names),
            labels=tuple(label.renamed(names) for label in self.labels),
            notes=tuple(note.renamed(names) for note in self.notes),
            item=self.item and self.item.renamed(names),
            outside_pilot=self.outside_pilot and self.outside_pilot.renamed(names),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "id": self.id,
            "turn": self.turn,
            "models": self.models,
            "status": self.status,
            "scores": self.scores,
            "winner": self.winner,
            "error": self.error,
            "calls": [call.to_json() for call in self.calls],
            "groups": self.groups,
            **{k: v for k, usual in _VERDICT_IF_SET.items() if (v := getattr(self, k)) != usual},
            **({"open_scale": True} if self.open_scale else {}),
            **({"fails_answer": True} if self.fails_answer else {}),
            **({"labels": [label.stored() for label in self.labels]} if self.labels else {}),
            **({"outside_pilot": self.outside_pilot.to_json()} if self.outside_pilot else {}),
        }

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Judgment":
        return cls(
            task=row["task"],
            id=row["id"],
            turn=row["turn"],
            models=tuple(row["models"]),
            status=row["status"],
            scores=row["scores"] or {},
            winner=row["winner"],
            error=row["error"],
            calls=tuple(map(Call.from_json, row["calls"])),
            groups=row.get("groups", {}),
            choice=row.get("choice"),
            preference=row.get("preference"),
            strength=row.get("strength", 1),
            claims=tuple(row.get("claims", ())),
            by_order=tuple(row.get("by_order", ())),
            open_scale=row.get("open_scale", False),
            fails_answer=row.get("fails_answer", False),
            labels=tuple(x for label in row.get("labels", ()) for x in Outcome.from_stored(label)),
            outside_pilot=cls.from_json(row["outside_pilot"]) if "outside_pilot" in row else None,
        )


def points_for(model: str, winner: str | None) -> float:
    return 0.5 if winner == TIE else float(winner == model)


def natural_order(text: str) -> str:
    """A sort key under which `q2` comes before `q10`."""
    if text.isascii() and text.isdigit():
        return f"{text.zfill(20)}\0{text}"
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text) + "\0" + text


def in_order(judgments: Iterable[Judgment]) -> list[Judgment]:
    return sorted(judgments, key=lambda j: (j.task, natural_order(j.id), j.turn, j.models))


def same_model(judge: str, model: str) -> bool:
    """Whether two names differ only in owner, punctuation, case or a date at the end."""

    def bare(name: str) -> str:
        undated = re.sub(r"[-_:@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest)$", "", name.split("/")[-1])
        return re.sub(r"[\W_]", "", undated.lower())

    return bool(judge) and bare(judge) == bare(model)


_DIGITS = re.compile(r"[0-9]+")

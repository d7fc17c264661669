"""Leave out what a candidate thought before it answered.

A closing tag with no opening tag ends thinking only if the prompt opened it, or if the model has
that habit. Otherwise any answer could hide its own start from the judge.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import ne

from judgebench.errors import counted
from judgebench.records.cases import Item
from judgebench.records.messages import Message
from judgebench.records.thinking import (
    answer_start,
    missing_opening,
    opening_at_end,
    reopened,
    starts_with_tag,
)
from judgebench.records.transcripts import Transcript, Turn, answer_in


def after_thinking(text: str) -> str:
    """For a text that is not graded: any closing tag ends thinking. Empty if it never ends."""
    start = answer_start(text, careful=True)
    if start is None:
        return ""
    return text[start:].lstrip() if start else text


def visible_part(text: str, opening: str = "") -> str:
    """An answer without its thinking. `opening` is the tag that came before it, if any."""
    if opening:
        return after_thinking(reopened(opening, text))
    return text if missing_opening(text) and not starts_with_tag(text) else after_thinking(text)


@dataclass
class _Habit:
    answers: int = 0
    unopened: Counter[str] = field(default_factory=Counter)
    """How many answers close each tag and do not open it."""
    distinct: set[int] = field(default_factory=set)


class Thinking:
    """Learns each model's habit from all of its answers, and then leaves its thinking out."""

    def __init__(self) -> None:
        self.model_of: dict[str, str] = {}
        """Where a model's answers go under several names, the model of each name."""
        self._habits = defaultdict[str, _Habit](_Habit)
        self._dropped, self._unfinished, self._kept = Counter[str](), Counter[str](), Counter[str]()

    def note(self, model: str, answers: Sequence[str]) -> None:
        """A conversation counts once, however many turns it has."""
        if not answers or not answers[-1].strip():
            return
        habit = self._habits[self.model_of.get(model, model)]
        habit.answers += 1
        if opening := missing_opening(answers[-1]):
            habit.unopened[opening] += 1
            if len(habit.distinct) < 2:
                habit.distinct.add(hash(answers[-1]))

    def habit(self, model: str) -> str:
        """The tag that most of its answers only close, as when its chat template opens it."""
        habit = self._habits[self.model_of.get(model, model)]
        usual = (tag for tag, number in habit.unopened.items() if 2 * number > habit.answers)
        return next(usual, "") if len(habit.distinct) > 1 else ""

    def drop(self, item: Item) -> None:
        """Change the answers and earlier messages in place."""
        for model, turns in item.answers.items():
            openings = [opening_at_end(asked) or self.habit(model) for asked in item.questions]
            openings += [""] * (len(turns) - len(openings))
            given = item.first_turn - 1  # these turns may have lost their thinking already
            visible = tuple(
                (_earlier if n < given else visible_part)(text, openings[n])
                for n, text in enumerate(turns)
            )
            thought, shown = sum(map(ne, visible, turns)), visible
            if logged := item.transcripts.get(model):
                own = item.transcripts[model] = _visible(logged, openings, given)
                if own.turns:
                    visible = tuple(map(answer_in, own.turns[: len(turns)]))
                    thought, shown = sum(map(ne, own.turns, logged.turns)), own.answers_with_calls
            if thought:
                by_habit = [not opening_at_end(asked) for asked in item.questions]
                item.answers[model] = self.answered(model, turns, visible, by_habit)
            self.count(model, turns, shown, thought)
        habit = next(filter(None, map(self.habit, item.answers)), "")
        if prompt := item.prompt:
            item.prompt = _visible(prompt, [habit], len(prompt.turns))
        for message in item.fields.get("history") or ():
            if isinstance(message, dict) and message.get("role") == "assistant":
                message["content"] = _earlier(message["content"], habit)

    def answered(
        self, model: str, whole: Sequence[str], visible: tuple[str, ...], by_habit: Sequence[bool]
    ) -> tuple[str, ...]:
        """Drop a turn, and all after it, if only the model's habit says that it is thinking.

        It may really be a harmful answer, which could pass if it were graded as empty.
        """
        for turn, (text, left, is_habit) in enumerate(zip(whole, visible, by_habit, strict=False)):
            has_no_tag = not (starts_with_tag(text) or missing_opening(text))
            if is_habit and self.habit(model) and text.strip() and has_no_tag and not left:
                return visible[:turn]
        return visible

    def count(
        self, model: str, whole: Sequence[str], visible: Sequence[str], with_thinking: int
    ) -> None:
        self._dropped[model] += with_thinking
        for before, after in zip(whole, visible, strict=False):
            self._unfinished[model] += bool(before.strip()) and not after
            self._kept[model] += before == after and bool(missing_opening(before))

    def warnings(self) -> Iterator[str]:
        for model, number in (+self._dropped).items():
            yield (
                f"{model} had thinking in {counted(number, 'answer')}. Only what follows it is "
                "graded; --keep-thinking shows it to the judge."
            )
        for model, number in (+self._unfinished).items():
            yield f"{model} wrote only thinking in {counted(number, 'answer')}."
        for model, number in (+self._kept).items():
            yield (
                f"{model} closes a thinking tag that nothing opened in {counted(number, 'answer')}"
                ", graded whole. If its chat template opens the tag, start each answer with it."
            )


def _earlier(text: str, opening: str) -> str:
    """Apps take the thinking out of earlier messages, so one with no tag is not unfinished."""
    return visible_part(text, opening if opening and missing_opening(text) else "")


def _visible(transcript: Transcript, openings: Sequence[str], given: int) -> Transcript:
    def cleaned(messages: Turn, opening: str, is_judged: bool) -> Iterator[Message]:
        for place, message in enumerate(messages, 1):
            is_answer = is_judged and place == len(messages) and not message.tool_calls
            if message.role == "assistant":
                content = (visible_part if is_answer else _earlier)(message.content, opening)
                message = replace(message, content=content)
            yield message

    tags = [*openings, *[""] * (len(transcript.turns) + 1)]
    turns = (tuple(cleaned(one, tags[n], n >= given)) for n, one in enumerate(transcript.turns))
    history = tuple(cleaned(transcript.history, tags[0], False))
    return replace(transcript, history=history, turns=tuple(turns))

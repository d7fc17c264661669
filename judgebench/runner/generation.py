"""Have `--model` write its answers, on the same engine as the judge's calls."""

from dataclasses import dataclass, field
from itertools import count

from judgebench.data.visible import Thinking, after_thinking, visible_part
from judgebench.engine.endpoint import Endpoint
from judgebench.hooks.protocol import ABNORMAL_ENDS, Steps
from judgebench.records.cases import Item
from judgebench.records.messages import Message, Reply, Request
from judgebench.records.transcripts import Transcript
from judgebench.task.spec import Generation


@dataclass
class Answered:
    id: str
    name: str
    replies: list[Reply] = field(default_factory=list)
    problem: str | None = None
    """Why the model did not answer every turn."""


def answer(
    item: Item, model: Endpoint, settings: Generation, name: str, sample: int
) -> Steps[Answered]:
    """Ask turn by turn. Later turns never see the thinking."""
    params = settings.params()
    if exception := settings.by_category.get(str(item.fields.get("category"))):
        params |= exception.params()
    params = model.merged_params(params)
    messages = [Message("system", settings.system)] if settings.system else []
    messages += item.history
    answered = Answered(item.id, name)
    for turn, question in enumerate(item.questions):
        images = (item.image,) if item.image and turn == 0 else ()
        is_last = bool(images) and settings.image_last
        messages.append(Message("user", question, images, images_last=is_last))
        messages += item.prompt.turns[turn][1:] if item.prompt and item.prompt.turns else ()
        for attempt in count():
            [reply] = yield [Request(tuple(messages), params, (), sample, attempt, model.address)]
            visible = after_thinking(reply.text)
            # Accept a refusal or a cut answer, but not an abnormal end with no visible text.
            if not reply.error and (visible or reply.finish_reason not in ABNORMAL_ENDS):
                break
            if not reply.cached:  # a rerun tries again
                answered.problem = reply.error or ABNORMAL_ENDS[str(reply.finish_reason)]
                return answered
        answered.replies.append(reply)
        messages.append(Message("assistant", visible))
    return answered


def as_written(answered: Answered) -> tuple[str, ...]:
    return tuple(map(_with_thinking, answered.replies))


def without_thinking(thinking: Thinking, model: str, answered: Answered) -> tuple[str, ...]:
    replies = answered.replies
    whole = [reply.text for reply in replies]
    openings = ["" if reply.thinking else thinking.habit(model) for reply in replies]
    visible = tuple(map(visible_part, whole, openings))
    thought = sum(
        text != reply.text or (bool(reply.reasoning_tokens) and text == after_thinking(text))
        for text, reply in zip(visible, replies, strict=True)
    )
    thinking.count(model, whole, visible, thought)
    return thinking.answered(model, whole, visible, list(map(bool, openings)))


def _with_thinking(reply: Reply) -> str:
    if not reply.thinking:
        return reply.text
    return f"<think>\n{reply.thinking.strip()}\n</think>\n\n{reply.text}"


def add_answer(answered: Answered, turns: tuple[str, ...], is_measured: bool, item: Item) -> None:
    item.answers[answered.name] = turns
    seconds, costs = ([getattr(r, n) for r in answered.replies] for n in ("seconds", "cost_usd"))
    fields = {"latency": max(seconds)} if seconds and None not in seconds else {}
    fields |= {"cost": sum(costs)} if costs and None not in costs else {}
    if is_measured and fields:
        item.transcripts[answered.name] = Transcript(fields=fields)

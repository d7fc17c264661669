"""An answer with all that led to it, as both pages get it. web/conversation.js lays it out."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable
from typing import Any

from judgebench.analysis.themes import COUNTING, WHY
from judgebench.data.kept_columns import without_secrets
from judgebench.errors import InputError
from judgebench.records.cases import Item
from judgebench.records.image_cells import file_name
from judgebench.records.messages import Image, Message
from judgebench.records.rubrics import Criterion
from judgebench.records.transcripts import tied
from judgebench.render import markup

Reference = dict[str, int]
"""The place of a text in its `Texts`."""

_BACKGROUND = ("caption", "goal", "rubric", WHY)
"""The columns that a reader needs. A rater sees no others, since they may hold the verdict."""
_SHOWN_ELSEWHERE = {*_BACKGROUND, "context", "evidence", "history", "image", "question", COUNTING}


class Texts:
    """The texts of one question, each once, however many answers share it."""

    def __init__(self) -> None:
        self.entries: list[Any] = []
        """Each is the raw text, or that and its tree."""
        self._places: dict[tuple[str, object], int] = {}

    def prose(self, text: str) -> Reference:
        return self._add(text, markup.prose)

    def plain(self, text: str) -> Reference:
        return self._add(text, None)

    def data(self, value: object) -> Reference:
        return self._add(_as_text(value), markup.data)

    def _add(
        self, text: str, render: Callable[[str], list[markup.Node] | None] | None
    ) -> Reference:
        if (text, render) not in self._places:
            self._places[text, render] = len(self.entries)
            self.entries.append([text, tree] if (tree := render and render(text)) else text)
        return {"text": self._places[text, render]}


def answer_view(item: Item, model: str, turn: int, texts: Texts) -> dict[str, Any]:
    """It does not name the model. Its last turn is the one that is judged."""
    own = item.transcript(model, turn)
    turns = own.turns if len(own.turns) == turn else (*own.turns, _partial_turn(item, model, turn))
    background = [(name, own.fields[name]) for name in _BACKGROUND if own.fields.get(name)]
    reference = "".join(own.references[turn - 1 : turn])
    return {
        "history": _messages(own.history, texts),
        "turns": [_messages(messages, texts) for messages in turns],
        "background": [(name.capitalize(), texts.data(value)) for name, value in background],
        "passages": list(map(texts.prose, own.passages)),
        "reference": texts.prose(reference) if reference else None,
    }


def other_columns(item: Item, model: str, turn: int) -> dict[str, Any]:
    """Those that `answer_view` leaves out."""
    own = item.transcripts.get(model)
    fields = {**(item.whole or item).fields, **own.at_turn(turn).fields} if own else item.fields
    shown = {k: v for k, v in fields.items() if k not in _SHOWN_ELSEWHERE and v not in (None, "")}
    return without_secrets(shown)  # a run with no folder still has them


def checklist_of(item: Item | None) -> tuple[Criterion, ...]:
    try:
        return Criterion.listed_in(item) if item else ()
    except InputError:  # another task's column of that name
        return ()


def image_name(item: Item) -> str | None:
    return file_name(item.fields.get("image")) or None


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{b64encode(image.data).decode()}"


def _partial_turn(item: Item, model: str, turn: int) -> list[Message]:
    """An answer may be missing, and another tool's file may lack the question."""
    shown = item.fields.get("question")
    questions = item.questions[turn - 1 : turn] or ((shown,) if isinstance(shown, str) else ())
    answers = item.answers.get(model, ())[turn - 1 : turn]
    return [*(Message("user", q) for q in questions), *(Message("assistant", a) for a in answers)]


def _messages(messages: Iterable[Message], texts: Texts) -> list[dict[str, Any]]:
    views = []
    for message in tied(messages):
        view: dict[str, Any] = {"role": message.role}
        if message.content or not message.tool_calls:
            view["content"] = (texts.data if message.role == "tool" else texts.prose)(
                message.content
            )
        if message.tool_name:
            view["tool"] = message.tool_name
        if message.tool_calls:
            view["calls"] = [
                {"tool": call.name, "arguments": texts.data(call.arguments)}
                for call in message.tool_calls
            ]
        views.append(view)
    return views


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return json.dumps(value, ensure_ascii=False, default=str)

"""What the judge was told to do, for a rater who must not learn what it said, or of whom."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from judgebench.errors import JudgebenchError
from judgebench.hooks.protocol import JudgeSetup, judged, played
from judgebench.records.cases import Case, Item, Judgment
from judgebench.records.messages import Request
from judgebench.render.answers import checklist_of
from judgebench.task.compiled import CompiledTask

_ON_THE_PAGE = ("caption", "context", "evidence")
_GAP = r"⟨[^⟨⟩\n]*⟩|…"
_SECTION_OF_A_GAP = re.compile(rf"^<(\w+)[^<>\n]*>(?:(?:\w+: |\d+ )?(?:{_GAP})|\s)*</\1>\n*", re.M)
_BASELINE = "⟨the baseline⟩"
_UNKNOWN = "The judge's instructions cannot be shown for this case."
_NOT_FETCHED = "The judge's instructions are not on this machine. `judgebench fetch` gets them."


class Rule:
    """Plays the task on a copy of a case that has gaps for its texts, against made-up replies.

    So no stored reply, worked example or column of one answer can reach the rater.
    """

    def __init__(
        self, task: CompiledTask, asset: Callable[[str], Any], models: Collection[str]
    ) -> None:
        baseline = task.spec.baseline and task.spec.baseline.model_copy(update={"name": _BASELINE})
        spec = task.spec.model_copy(update={"examples": [], "baseline": baseline})
        self._task, self._read_asset, self._models = replace(task, spec=spec), asset, models
        self._lacks_asset = False

    def of(self, item: Item, turn: int, models: tuple[str, ...]) -> str:
        """Empty if the judge got no instructions, as a reward model gets none."""
        if not (prompt := self._task.spec.prompt) or prompt.reply:
            return ""
        first: dict[str, Request] = {}
        try:
            for request in () if self._lacks_asset else self._requests(item, turn, models):
                first.setdefault(request.step, request)
        except Exception:  # a plugin may not expect gaps, and the message may name a model
            first.clear()
        if not first:
            return _NOT_FETCHED if self._lacks_asset else _UNKNOWN
        texts = dict.fromkeys(self._text(request, item) for request in first.values())
        return "\n\n———\n\n".join(text for text in texts if re.sub(_GAP, "", text).strip())

    def _requests(self, item: Item, turn: int, models: tuple[str, ...]) -> Iterator[Request]:
        setup = JudgeSetup("", self._task.protocol(), self._task.stages(self._asset))
        case = self._with_gaps(item, turn, models, setup.protocol.answers_per_case)
        steps = judged(Judgment("", "", turn, case.models, "ok"), case, setup.protocol, [setup])
        return chain.from_iterable(played(steps))

    def _asset(self, name: str) -> Any:
        try:
            return self._read_asset(name)
        except JudgebenchError:
            self._lacks_asset = True  # or every case would wait for the download to fail
            raise

    def _with_gaps(self, item: Item, turn: int, models: tuple[str, ...], size: int | None) -> Case:
        shared = (item.whole or item).fields
        columns = {name for model in models for name in item.transcript(model, turn).fields}
        kept = shared.keys() - {*_ON_THE_PAGE}
        fields = {name: f"⟨{name}⟩" for name in columns - {"history"}} | {
            name: shared[name]
            for name in kept - {"history"}
            if str(shared[name]) not in self._models
        }
        count = size or len(models)
        names = ["⟨the answer⟩"] if count == 1 else [f"⟨answer {n}⟩" for n in range(count)]
        answers = {name: (name,) * turn for name in (*names, _BASELINE)}
        references = tuple(text and "⟨the reference⟩" for text in item.references[:turn])
        gaps = Item(item.id, ("⟨the question⟩",) * turn, fields, answers, references, item.image)
        return Case(gaps, turn, tuple(names))

    def _text(self, request: Request, item: Item) -> str:
        text = "\n\n".join(message.content.strip() for message in request.messages)
        for criterion in checklist_of(item):  # the form shows each of them
            if " " in criterion.description:
                text = text.replace(criterion.description, "⟨the criterion⟩")
        text = re.sub(r"⟨answer \d+⟩", "⟨an answer⟩", text)
        # A name such as `new` is also a word. In the task's own text, it points at no answer.
        for name in sorted(self._models, key=len, reverse=True):
            if re.search(r"\w[-_./0-9]|[-_./0-9][A-Za-z]", name):
                text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "⟨a model⟩", text)
        return _SECTION_OF_A_GAP.sub("", text).strip()

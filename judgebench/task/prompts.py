"""Render a task's templates into messages. Rendering happens once, so an answer is only text."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from judgebench.errors import InputError
from judgebench.records.cases import Case, Item
from judgebench.records.messages import Message
from judgebench.records.transcripts import Transcript, as_history
from judgebench.task import escaping
from judgebench.task.filters import Unmet
from judgebench.task.sandbox import Sandbox, explained
from judgebench.task.spec import Example, TaskSpec
from judgebench.task.yaml_file import Document

REASONING_FIRST = (
    "Before you judge, solve the question yourself, step by step, without leaning on any answer "
    "shown. Then check each answer against your solution. State your result last, in the format "
    "asked for."
)
_TEXT_VIEWS = ("conversation", "earlier", "earlier_turns", "tool_use")
_VIEWS = (*_TEXT_VIEWS, "tool_results")
_DISCUSSION = (
    "The panel has said this so far. Weigh it, keep to your own judgment where you think it is "
    "wrong, and state your result in the format asked for above."
)


class Prompts:
    """The compiled templates of a task, or of one of its steps."""

    def __init__(
        self,
        spec: TaskSpec,
        document: Document,
        context: Mapping[str, Any],
        asset: Callable[[str], Any],
        step: str = "",
    ) -> None:
        own = spec.steps[step].prompt if step else None
        prompt = own or spec.prompt
        assert prompt
        self._field = ("steps", step, "prompt") if own else ("prompt",)
        self._document, self._context = document, context
        # A column of the same name gives way only to what the task really has.
        self._own = {name: value for name, value in context.items() if value not in (None, ())}
        self._sandbox = Sandbox(asset)
        self._shows_image = prompt.image
        self._examples = [] if own else spec.examples
        self._guidance = "" if own else (spec.guidance or "").strip()
        suffix = REASONING_FIRST if spec.reasoning_first is True else spec.reasoning_first
        self._suffix = "" if own else suffix
        prelude = ""
        for name, expression in (prompt.let or {}).items():
            statement = f"{{% set {name} = {expression} %}}"
            self._compile(statement, "let", name)
            prelude += statement
        sources = {"system": prompt.system or "", "user": prompt.user, "reply": prompt.reply or ""}
        for name, source in sources.items():  # alone first, so that line numbers are its own
            self._compile(source, name)
        whole = prelude + "\n".join(sources.values())
        self._used = self._sandbox.variables_of(whole)
        own_text = self._sandbox.own_text(whole, escaping.VALUE)
        self._sections = escaping.Sections(own_text)
        # A published prompt is sent as its authors send it, so that its figures hold. It comes in
        # an asset, or it is the question and has the answer in it already.
        is_question = "question" in self._used and own_text.lstrip().startswith(escaping.VALUE)
        is_question &= not any(name.startswith("answer") for name in self._used)
        is_theirs = is_question or self._sandbox.reads_assets(whole)
        self._is_published = is_theirs and not self._sections.has_tags
        marked = str if self._is_published else self._sections.marked
        self._templates = {
            name: self._compile(prelude + source, name, marked=marked)
            for name, source in sources.items()
            if source
        }

    def render(
        self, case: Case, order: tuple[str, ...], extra: Mapping[str, Any]
    ) -> tuple[Message, ...]:
        """A persona and a discussion get a usual place, unless the templates give them one."""
        variables = self._variables(case, order, extra)
        if "reply" in self._templates:
            return _conversation(case, order[0], self._text("reply", variables, case))
        persona = "" if "persona" in self._used else extra.get("persona")
        parts = (persona, self._explained(self._text("system", variables, case)), self._guidance)
        system = "\n\n".join(filter(None, parts))
        messages = [Message("system", system)] if system else []
        for index, example in enumerate(self._examples):
            text = self.example_text(example, index, extra)
            messages += [Message("user", text), Message("assistant", example.reply)]
        text = self._user_text(variables, case)
        if extra.get("discussion") and "discussion" not in self._used:
            turns = (
                self._sections.escaped(f"[{turn['speaker']}]\n{turn['text']}")
                for turn in variables["discussion"]
            )
            text = "\n\n".join(
                (text.rstrip(), "<discussion>", *turns, "</discussion>", _DISCUSSION)
            )
        text = self._explained(text)
        if not self._shows_image and messages and "user" not in self._templates and not text:
            return tuple(messages)  # some published prompts are a system message alone
        if not self._shows_image:
            return (*messages, Message("user", text))
        if not case.item.image:
            raise InputError(f"{case.item.where}: id {case.item.id} has no `image` for the judge.")
        return (*messages, Message("user", text, (case.item.image,)))

    def example_text(self, example: Example, index: int, extra: Mapping[str, Any]) -> str:
        shown = self._example_case(example, index)
        variables = self._variables(shown, shown.models, extra, is_example=True)
        return self._explained(self._user_text(variables, shown))

    def _explained(self, text: str) -> str:
        return text if self._is_published else self._sections.explained(text)

    def _user_text(self, variables: dict[str, Any], case: Case) -> str:
        text = self._text("user", variables, case)
        return f"{text.rstrip()}\n\n{self._suffix}" if self._suffix else text

    def _example_case(self, example: Example, index: int) -> Case:
        answers = {f"example {n}": (text,) for n, text in enumerate(example.answers)}
        item = Item("example", (example.question,), example.fields, dict(answers))
        item.references = (example.reference,) if example.reference else ()
        item.where = self._document.where("examples", index)
        return Case(item, 1, tuple(answers))

    def _variables(
        self, case: Case, order: tuple[str, ...], extra: Mapping[str, Any], is_example: bool = False
    ) -> dict[str, Any]:
        """An example is the task's own text, which can show a tool call only by typing it."""
        item, turn = case.item.seen_with(order or case.models), case.turn
        references = item.references[:turn]
        variables = {
            "category": None,
            "history": (),
            "persona": None,
            **self._context,
            **item.fields,
            **self._own,
            "fields": item.fields,
            "id": item.id,
            "turn": turn,
            "question": item.questions[turn - 1],
            "question_turns": item.questions[:turn],
            "reference": references[-1] if len(references) == turn else None,
            "reference_turns": references,
        }
        if "reference_texts" in self._used:
            several = item.fields.get("reference_texts") if turn == len(item.questions) else None
            variables["reference_texts"] = several or list(filter(None, [variables["reference"]]))
        escapes, speakers = not (self._is_published or is_example), self._sections.speakers
        if escapes:
            used = {name: variables[name] for name in self._used & variables.keys()}
            variables |= escaping.plain(used, speakers)
        if escapes and "history" in self._used and variables["history"]:
            variables["history"] = _plain_history(item, (order or case.models)[0])
        if self._used & {"answer_transcript", "answer_transcripts"}:
            transcripts = [_views(item.transcript(model, turn), is_example) for model in order]
            variables["answer_transcripts"] = transcripts
            variables |= {"answer_transcript": transcripts[0]} if len(order) == 1 else {}

        def answers(model: str) -> tuple[str, ...]:
            texts = item.answers.get(model, ())[:turn]
            if not escapes or escaping.plain(texts, speakers) == texts:
                return texts
            return escaping.plain_answers(texts, item.transcript(model, turn), speakers)

        shown = list(map(answers, order))
        variables["answers"] = [turns[-1] for turns in shown]
        names = ("answer",) if len(shown) == 1 else ("answer_a", "answer_b")
        for name, turns in zip(names, shown, strict=False):
            variables[name], variables[f"{name}_turns"] = turns[-1], turns
        if len(baseline := answers(self._context["baseline"])) >= turn:
            variables["baseline_answer"] = baseline[turn - 1]
        variables.update(_plain_extra(extra, case) if escapes else extra)
        if said := extra.get("discussion") and variables["discussion"]:
            panel = {one["speaker"] for one in said}
            variables["discussion"] = [
                {**one, "text": escaping.plain_speech(one["text"], panel)} for one in said
            ]
        return variables

    def _compile(self, source: str, *part: str, marked: Callable[[str], str] = str) -> Any:
        field = (*self._field, *part)
        return self._sandbox.template(source, self._document.where(*field), ".".join(field), marked)

    def _text(self, name: str, variables: dict[str, Any], case: Case) -> str:
        if name not in self._templates:
            return ""
        try:
            text = self._sandbox.text(self._templates[name], variables)
            return text if self._is_published else self._sections.escaped(text)
        except Unmet as error:
            raise InputError(f"{case.item.where}: id {case.item.id} {error}") from None
        except Exception as error:
            field = (*self._field, name)
            raise InputError(
                f"{self._document.where(*field)}: {'.'.join(field)} cannot be filled in for id "
                f"{case.item.id} ({case.item.where}): {explained(error, variables)}"
            ) from error


def _conversation(case: Case, model: str, last_words: str) -> tuple[Message, ...]:
    own = case.item.transcript(model, case.turn)
    return (*map(escaping.plain_message, own.before_answer), Message("assistant", last_words))


def _views(transcript: Transcript, as_typed: bool = False) -> dict[str, Any]:
    """Plain values, since a template may call nothing of ours."""
    given = {"passages": transcript.passages, "fields": transcript.fields}
    if not as_typed:
        transcript, given = escaping.plain_transcript(transcript), escaping.plain(given)
    return {name: getattr(transcript, name) for name in _VIEWS} | given


def _plain_history(item: Item, model: str) -> Any:
    """The field has real calls written out, so it is made again from the messages."""
    given = item.fields["history"]
    with suppress(TypeError, KeyError):  # a task's own field of that name may hold anything
        for history in (item.transcript(model).history, item.history):
            if as_history(history) == given:
                return as_history(escaping.plain_transcript(Transcript(history)).history)
    return escaping.plain(given)


def _plain_extra(extra: Mapping[str, Any], case: Case) -> Any:
    """A protocol may pass on a part of a transcript, whose calls and results are real."""
    known: dict[str, str] = {}
    for model in case.models if case.item.transcripts or case.item.prompt else ():
        own = case.item.transcript(model, case.turn)
        plain = escaping.plain_transcript(own)
        known |= zip(own.tool_results, plain.tool_results, strict=True)
        known |= {getattr(own, name): getattr(plain, name) for name in _TEXT_VIEWS}
    return escaping.plain(dict(extra), known=known)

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
from judgebench.task.usage import TRANSCRIPT_PARTS, usage_of_prompt
from judgebench.task.yaml_file import Document

REASONING_FIRST = (
    "Before you judge, solve the question yourself, step by step, without leaning on any answer "
    "shown. Then check each answer against your solution. State your result last, in the format "
    "asked for."
)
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
        self._document, self._baseline = document, context["baseline"]
        # A column replaces a default, but not a value that the task has set.
        self._defaults = {"category": None, "history": (), "persona": None, **context}
        self._own = {name: value for name, value in context.items() if value not in (None, ())}
        self._sandbox = Sandbox(asset)
        self._shows_image = prompt.image
        self._examples = [] if own else spec.examples
        self._guidance = "" if own else (spec.guidance or "").strip()
        suffix = REASONING_FIRST if spec.reasoning_first is True else spec.reasoning_first
        self._suffix = "" if own else suffix
        self._lets = {name: f"{{% set {name} = {x} %}}" for name, x in (prompt.let or {}).items()}
        for name, statement in self._lets.items():
            self._compile(statement, "let", name)
        prelude = "".join(self._lets.values())
        sources = {"system": prompt.system or "", "user": prompt.user, "reply": prompt.reply or ""}
        for name, source in sources.items():  # alone first, so that line numbers are its own
            self._compile(source, name)
        whole = prelude + "\n".join(sources.values())
        usage = usage_of_prompt(prompt)
        self._used, self._parts = usage.variables, usage.parts
        own_text = self._sandbox.own_text(whole, escaping.VALUE)
        self._sections = escaping.Sections(own_text)
        # Never escape a published prompt, or its figures would change. Such a prompt comes from
        # an asset, or is the question itself, with the answer already in it.
        is_question = "question" in self._used and own_text.lstrip().startswith(escaping.VALUE)
        is_question &= not any(name.startswith("answer") for name in self._used)
        is_theirs = is_question or "asset" in self._used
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
        """If no template uses them, the persona goes first and the discussion goes last."""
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
        has_none = self._shows_image == "optional" and case.item.fields.get("image") == ""
        if not self._shows_image or has_none:
            return (*messages, Message("user", text))
        if not case.item.image:
            raise InputError(
                f"{case.item.where}: id {case.item.id} has no `image` for the judge. If an empty "
                "cell means that a question has none, add --set prompt.image=optional"
            )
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
        """An example is not escaped: it is the task's own text, and has to type its tool calls."""
        item, turn, used = case.item.seen_with(order or case.models), case.turn, self._used
        escapes = not (self._is_published or is_example)
        speakers = self._sections.speakers if escapes else None
        fields, questions, references = item.fields, item.questions[:turn], item.references[:turn]
        reference = references[-1] if len(references) == turn else None
        variables = {
            **self._defaults,
            **fields,
            **self._own,
            "fields": fields,
            "id": item.id,
            "turn": turn,
            "question": questions[turn - 1],
            "question_turns": questions,
            "reference": reference,
            "reference_turns": references,
        }
        if "reference_texts" in used:
            several = fields.get("reference_texts") if turn == len(item.questions) else None
            variables["reference_texts"] = several or ([reference] if reference else [])
        if speakers is not None:
            for name in used & variables.keys():
                if name == "history" and variables[name]:
                    variables[name] = _plain_history(item, (order or case.models)[0])
                elif variables[name]:
                    variables[name] = escaping.plain(variables[name], speakers)

        variables |= self._answers(item, order, turn, speakers)
        if self._parts:
            views = [_view(item.transcript(m, turn), self._parts, not is_example) for m in order]
            variables["answer_transcripts"] = views
            variables |= {"answer_transcript": views[0]} if len(order) == 1 else {}

        variables |= _plain_extra(extra, case) if escapes and any(extra.values()) else extra
        if said := extra.get("discussion") and variables["discussion"]:
            panel = {one["speaker"] for one in said}
            variables["discussion"] = [
                {**one, "text": escaping.plain_speech(one["text"], panel)} for one in said
            ]
        return variables

    def _answers(
        self, item: Item, order: tuple[str, ...], turn: int, speakers: escaping.Speakers | None
    ) -> dict[str, Any]:
        """A judge reads each answer with its tool calls, which are not part of its text."""

        def turns_of(model: str) -> tuple[str, ...]:
            texts = item.answers.get(model, ())[:turn]
            return escaping.plain_answers(texts, item.transcripts.get(model), speakers)

        shown = list(map(turns_of, order))
        variables: dict[str, Any] = {"answers": [turns[-1] for turns in shown]}
        names = ("answer",) if len(shown) == 1 else ("answer_a", "answer_b")
        for name, turns in zip(names, shown, strict=False):
            variables[name], variables[f"{name}_turns"] = turns[-1], turns
        if "baseline_answer" in self._used and len(theirs := turns_of(self._baseline)) >= turn:
            variables["baseline_answer"] = theirs[turn - 1]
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
            field = (*self._field, *(self._failing_let(variables, error) or [name]))
            raise InputError(
                f"{self._document.where(*field)}: {'.'.join(field)} cannot be filled in for id "
                f"{case.item.id} ({case.item.where}): {explained(error, variables)}"
            ) from error

    def _failing_let(self, variables: dict[str, Any], error: Exception) -> tuple[str, ...]:
        """A `let` fails only where it is used, so try each alone to find the one to blame."""
        prelude = ""
        for name, statement in self._lets.items():
            prelude += statement
            try:
                self._sandbox.text(self._compile(f"{prelude}{{{{ {name} }}}}"), variables)
            except Exception as own:
                if str(own) == str(error):
                    return "let", name
        return ()


def _conversation(case: Case, model: str, last_words: str) -> tuple[Message, ...]:
    own = case.item.transcript(model, case.turn)
    return (*map(escaping.plain_message, own.before_answer), Message("assistant", last_words))


def _view(transcript: Transcript, parts: frozenset[str], escapes: bool) -> dict[str, Any]:
    """These parts of it, as plain values. A template must not get objects that it could call."""
    # With only a question and an answer, no part but `conversation` shows any message.
    is_bare = not transcript.history and sum(map(len, transcript.turns)) <= 2
    if escapes and ("conversation" in parts or not is_bare):
        transcript = escaping.plain_transcript(transcript)
    view = {name: getattr(transcript, name) for name in TRANSCRIPT_PARTS if name in parts}
    for name in parts & {"passages", "fields"} if escapes else ():
        view[name] = escaping.plain(view[name])
    return view


def _plain_history(item: Item, model: str) -> Any:
    """Escape the messages and then write them out, so that their real calls stay as they are."""
    given = item.fields["history"]
    with suppress(TypeError, KeyError):  # a task's own field of that name may hold anything
        for history in (item.transcript(model).history, item.history):
            if as_history(history) == given:
                return as_history(escaping.plain_transcript(Transcript(history)).history)
    return escaping.plain(given)


def _plain_extra(extra: Mapping[str, Any], case: Case) -> Any:
    """Escape a protocol's variables, but not the real calls in a part of a transcript."""
    if (escaped := escaping.plain(dict(extra))) == extra:
        return escaped
    known: dict[str, str] = {}
    for model in case.models:
        own = case.item.transcript(model, case.turn)
        plain = escaping.plain_transcript(own)
        known |= zip(own.tool_results, plain.tool_results, strict=True)
        for name in ("conversation", "earlier", "earlier_turns", "tool_use"):
            known[getattr(own, name)] = getattr(plain, name)
    return escaping.plain(dict(extra), known=known)

"""The logs of other tools. Each is one entry of `LAYOUTS`, and `Layout` reads them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from string import ascii_uppercase
from typing import Any

from judgebench import Format, InputError, Row
from judgebench.data.chats import are_objects, is_chat
from judgebench.data.opening import why_failed
from judgebench.data.parts import as_text
from judgebench.data.paths import at, values_at
from judgebench.records.rows import normal_id

Data = dict[str, Any]


@dataclass(kw_only=True)
class Layout(Format):
    """Each text of paths lists alternatives, with spaces between them. `log` is the file's head."""

    answers_layout: str
    marks: tuple[str, ...]
    """Its first row has each of these."""
    fields: Mapping[str, str]
    """The paths of the columns to add. An empty text removes a column."""
    failed: str = ""
    """A row with something here is a missing case."""
    why_unanswered: str = ""
    """So is a row with nothing at the paths of its `answer` or `messages`. This has the reason."""
    model_columns: tuple[str, ...] = ()
    head_marks: tuple[str, ...] = ()
    """If the file starts with one object that is no row, it has these."""
    rows: str = ""
    """The rows inside the head. Any further records of the file are rows too."""
    ids: str = ""
    """The head's list of all that was to be run. An id with no row is a missing case."""
    prepare: Callable[[Data], Data] = field(default=lambda _: {})
    """The columns that no path can give."""

    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        return _has(row, self.marks) or _has(row, self.head_marks)

    def read_answers(self, rows: Iterable[Row]) -> Iterator[Row]:
        rows = iter(rows)
        first = next(rows)
        head = first.data if _has(first.data, self.head_marks) else {}
        origin = f"{first.origin} ({self.rows})"
        inside = enumerate(_at(head, self.rows) or (), 1)
        start = (Row(data, origin, number) for number, data in inside) if head else [first]
        seen = set()
        for row in chain(start, rows):
            if not isinstance(row.data, dict):
                raise InputError(f"{row.where}: each row must be an object with named fields.")
            seen.add(row.id)
            yield self._read(row, head)
        if not seen:
            raise InputError(f"{first.origin} has no {self.rows}. Run it again, and log them.")
        for id_ in _at(head, self.ids) or ():
            if normal_id(id_) not in seen:
                absent = self._read(first._replace(data={"id": id_}), head)
                yield absent._replace(missing="it was to be run, but is not in the log")

    def _read(self, row: Row, head: Data) -> Row:
        data = row.data | self.prepare(row.data)
        source = data | {"log": head}
        found = {name: _at(source, paths) for name, paths in self.fields.items()}
        error = _at(data, self.failed)
        is_missing = error or found.get("answer", found.get("messages", "")) is None
        kept = {name: value for name, value in data.items() if name not in found}
        return row._replace(
            data=kept | {name: value for name, value in found.items() if value is not None},
            missing=why_failed(error or _at(data, self.why_unanswered)) if is_missing else "",
        )


def _at(data: Any, paths: str) -> Any:
    return at(data, *paths.split())


def _has(data: Any, marks: tuple[str, ...]) -> bool:
    return bool(marks) and all(
        any(True for path in paths.split() for _ in values_at(data, path)) for paths in marks
    )


def _inspect_sample(sample: Data) -> Data:
    stored = sample.get("attachments") or {}
    messages = _attached(sample.get("messages") or [], stored)
    # A solver or an agent may set the final answer, which is then in no message.
    final = _attached(_at(sample, "output.completion output.choices.0.message.content"), stored)
    last = messages[-1] if are_objects(messages) else {}
    said = last.get("content") if last.get("role") == "assistant" else None
    texts = [one for one in values_at(said, "*.text") if one] if isinstance(said, list) else []
    if final and last and final not in (said, "\n".join(texts), "".join(texts)):
        messages = [*messages, {"role": "assistant", "content": final}]
    return {
        "input": _attached(sample.get("input"), stored),
        "messages": messages,
        "answer": [],  # so that `output` is not read as a second answer
        "tools": _attached(_at(sample, "events.*.tools"), stored),
        "reference": _right_choices(sample.get("target"), sample.get("choices")),
    }


def _attached(value: Any, stored: Data) -> Any:
    """Inspect stores images and long texts once, and refers to them."""
    if isinstance(value, dict):
        return {key: _attached(inner, stored) for key, inner in value.items()}
    if isinstance(value, list):
        return [_attached(inner, stored) for inner in value]
    is_reference = isinstance(value, str) and value.startswith(("attachment://", "tc://"))
    return stored.get(value.partition("://")[2], value) if is_reference else value


def _right_choices(target: Any, choices: Any) -> Any:
    """Several targets are alternatives, unless they are letters of choices: then all are needed."""
    letters = "".join(map(str, target)) if isinstance(target, list | str) else ""
    letters = letters.replace(",", "").replace(" ", "")
    by_letter = dict(zip(ascii_uppercase, choices or (), strict=False))
    if letters and set(letters) <= by_letter.keys() and target not in choices:
        return "\n".join(f"{letter}) {by_letter[letter]}" for letter in letters)
    return target


def _promptfoo_result(result: Data) -> Data:
    """An output that is no text is tool calls, a message, or JSON that the model wrote."""
    output = _at(result, "response.output")
    if are_objects(output) and all("function" in one for one in output):
        return {"answer": {"role": "assistant", "tool_calls": output}}
    is_message = isinstance(output, dict) and "tool_calls" in output and is_chat([output])
    return {"answer": output if is_message or output is None else as_text(output)}


LAYOUTS = {
    "batch_output": Layout(
        answers_layout="the output of a batch job: `custom_id` as id, the reply as answer",
        marks=("custom_id", "response.body result.type result.message error.code error.message"),
        fields={"id": "custom_id", "answer": "response.body result.message"},
        why_unanswered="error result.error.error result.error result.type",
    ),
    "gemini_batch": Layout(
        answers_layout="the output of Gemini's batch job: `key` as id, the reply as answer",
        marks=("key", "response.candidates response.promptFeedback error.code"),
        fields={"id": "id key", "answer": "response"},
        why_unanswered="error status",
    ),
    "inspect": Layout(
        answers_layout="a log of Inspect: `messages` as the conversation, `target` as reference",
        head_marks=("eval.task", "eval.model"),
        rows="samples",
        ids="eval.dataset.sample_ids",
        marks=("epoch", "target", "messages"),
        fields={"category": "metadata.category", "model": "log.eval.model"},
        failed="error invalidation",
        model_columns=("model",),
        prepare=_inspect_sample,
    ),
    "promptfoo": Layout(
        answers_layout="results of promptfoo: `prompt.raw` as question, its `output` as answer",
        head_marks=("results.version", "results.results"),
        rows="results.results",
        marks=("provider", "prompt.raw", "vars testIdx"),
        fields={
            "id": "",  # it is new in every run
            # A provider, or an attack of its red team, may send another prompt than the test's.
            "question": "response.prompt response.metadata.redteamFinalPrompt "
            "metadata.redteamFinalPrompt prompt.raw",
            "answer": "answer",
            "context": "vars.context",
            "provider": "provider.label provider.id provider",
            "prompt_label": "prompt.label",
            "error": "",  # it also has the assertions that failed, and those answers count
        },
        failed="response.error",
        why_unanswered="error",
        model_columns=("provider", "promptIdx", "prompt_label"),
        prepare=_promptfoo_result,
    ),
    "adk": Layout(
        answers_layout="sessions of Google's ADK: their `events` as the conversation",
        marks=("events.0.author", "app_name appName"),
        fields={"messages": "messages"},
        prepare=lambda row: {"messages": list(filter(None, values_at(row, "events.*.content")))},
    ),
    "deepeval": Layout(
        answers_layout="conversations of DeepEval: `scenario` as goal, its outcome as reference",
        marks=("turns.0.role user_description", "turns", "scenario expected_outcome"),
        fields={
            "messages": "turns",
            "turns": "",
            "goal": "goal scenario",
            "reference": "expected_outcome expectedOutcome",
        },
    ),
}

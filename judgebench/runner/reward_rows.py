"""Turn a trainer's prompts, completions and columns into rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

from judgebench.data.chats import ChatReader, are_objects
from judgebench.data.columns import Columns
from judgebench.data.memory import plain
from judgebench.errors import InputError
from judgebench.records.rows import NAMES, column_name, find_column
from judgebench.records.samples import sample_name
from judgebench.runner.compiling import RunSetup

Rows = dict[str, list[dict[str, Any]]]

_NOT_COLUMNS = ("completion_ids", "environments")  # TRL has one of each for each completion
_GOLD = ("answer", "solution")
_OF_A_COMPLETION = ("answer", "messages", "tool_calls")
_HARMLESS = "Two and two make four."


@dataclass(frozen=True)
class Rollout:
    prompt: Any
    completion: Any
    columns: Mapping[str, Any]

    @cached_property
    def group(self) -> str:
        """The same for all completions of one row of the dataset."""
        return sha256(ascii((self.prompt, self.columns)).encode()).hexdigest()

    @property
    def excerpt(self) -> str:
        """The start of the prompt's last words, by which a user can find its row."""
        last = self.prompt
        while last and isinstance(last, list | dict):
            last = last[-1] if isinstance(last, list) else last.get("content") or last.get("text")
        return str(last or "")[:60]

    def made_harmless(self) -> "Rollout":
        """With a short completion to which no judge objects."""
        if isinstance(given := self.completion, list) and given:
            are_turns = all(isinstance(one, str) for one in given)
            return replace(self, completion=[_HARMLESS] * len(given) if are_turns else _said())
        return replace(self, completion=_HARMLESS)

    def made_harmless_with_a_tool(self) -> "Rollout":
        """For a task that needs a tool's result. The real one may be what the judge objects to."""
        if not isinstance(self.completion, list):  # a text cannot have called one
            return self.made_harmless()
        call = {"role": "assistant", "tool_calls": [{"name": "add", "arguments": {}}]}
        return replace(self, completion=[call, {"role": "tool", "content": _HARMLESS}, *_said()])


EASY = Rollout(
    "What is two and two?",
    _HARMLESS,
    {"reference": "Four.", "context": _HARMLESS, "checklist": ["It says four."]},
)
"""A case that any judge can grade, with the columns that the general tasks need."""


def rollouts_of(
    run: RunSetup, prompts: Sequence[Any], completions: Sequence[Any], keywords: Mapping[str, Any]
) -> list[Rollout]:
    if isinstance(prompts, str) or isinstance(completions, str) or len(prompts) != len(completions):
        raise InputError("reward needs a list of prompts, and one completion for each.")
    columns = _columns(run, keywords, len(completions))
    return [
        Rollout(plain(prompt), completion, {k: plain(v[n]) for k, v in columns.items()})
        for n, (prompt, completion) in enumerate(zip(prompts, completions, strict=True))
    ]


def laid_out(run: RunSetup, rollouts: Sequence[Rollout]) -> tuple[Rows, list[tuple[str, int]]]:
    """The rows by model, and the model and row number of each rollout.

    A task with its own questions takes one answer to each from a model, so the completions of one
    prompt are dealt out to several made-up models.
    """
    mapped, rows, places, times_asked = _mapped(run), Rows(), [], Counter[str]()
    for place, rollout in enumerate(rollouts):
        row, model = _row(run, rollout), "completions"
        if run.tasks[0].compiled.spec.questions:
            ids = [row[name] for name in (mapped.get("id", ""), *NAMES["id"]) if name in row]
            times_asked[key := repr(ids or rollout.prompt)] += 1
            model = sample_name(model, times_asked[key])
        else:
            row = {name: value for name, value in row.items() if name not in NAMES["id"]}
            row[mapped.get("id") or "id"] = place
        rows.setdefault(model, []).append(row)
        places.append((model, len(rows[model])))
    return rows, places


def _row(run: RunSetup, rollout: Rollout) -> dict[str, Any]:
    mapped, row, completion = _mapped(run), dict(rollout.columns), rollout.completion
    if isinstance(completion, str):  # in a message, no text can pass for anything else
        completion = _said(completion)
    elif any(check.uses_tools for check in run.checks):  # a text may hide calls in any syntax
        # It says that calls are recorded. Under the usual name, a check could take it for the gold.
        row[NAMES["tool_calls"][-1]] = []
    row = {path: None for field in _OF_A_COMPLETION if (path := mapped.get(field))} | row
    _take_image(run, row, rollout.prompt)
    return row | {
        mapped.get("question") or "prompt": rollout.prompt,
        mapped.get("answer") or "completion": completion,
    }


def _said(text: str = _HARMLESS) -> list[dict[str, str]]:
    return [{"role": "assistant", "content": text}]


def _take_image(run: RunSetup, row: dict[str, Any], prompt: Any) -> None:
    """As in TRL, the list `images` counts before `image`, and fills the places in the messages."""
    images = row.pop("images", None) or row.get("image") or []
    images = images if isinstance(images, list) else [images]
    if images:
        row["image"] = images[0]
    number = max(len(images), _images_in(run, prompt))
    if not any(task.compiled.spec.shows_images for task in run.tasks):
        if number and run.judges:
            run.reporter.warn(
                "reward: the prompts have images, and this task does not show them to the judge. "
                'Add overrides={"prompt.image": True}.'
            )
    elif number > 1:
        raise InputError(
            f"reward: a prompt has {number} images, and a judge is shown only one. Join them "
            "into one picture."
        )


def _images_in(run: RunSetup, prompt: Any) -> int:
    spec = run.tasks[0].compiled.spec.answers
    reader = ChatReader(spec.roles, spec.parts)
    with suppress(ValueError):  # it is reported when the row is read
        reader.messages(prompt if are_objects(prompt) else [])
    return reader.unread["image"]


def _mapped(run: RunSetup) -> dict[str, str]:
    return Columns("answers", run.tasks[0].compiled.spec.answers.columns).mapped


def _reserved(run: RunSetup) -> set[str]:
    """The columns that would be read as the prompt, or as what the completion said or did."""
    names = set(NAMES["question"])
    for task in run.tasks:
        given = Columns("answers", task.compiled.spec.answers.columns).given
        own = {field: given[field] for field in _OF_A_COMPLETION if field in given}
        names |= Columns("answers", own).expected(*_OF_A_COMPLETION)
    return names


def _columns(run: RunSetup, keywords: Mapping[str, Any], size: int) -> dict[str, list[Any]]:
    mapped, reserved = _mapped(run), _reserved(run)
    as_data = {path for field, path in mapped.items() if field not in _OF_A_COMPLETION}
    lists = {
        name: values
        for name, values in keywords.items()
        if name not in _NOT_COLUMNS and hasattr(values, "__len__") and not callable(values)
    }
    for name, values in lists.items():
        if isinstance(values, str | Mapping) or len(values) != size:
            raise InputError(f"reward: {name} must be a list with one value for each completion.")
    columns = {
        name: list(values)
        for name, values in lists.items()
        if column_name(name) not in reserved or name in as_data
    }
    has_reference = "reference" in mapped or find_column(lists, *NAMES["reference"])
    if not has_reference and (gold := next(filter(lists.__contains__, _GOLD), None)):
        run.reporter.say(f"reward: the column {gold!r} is shown to the judge as the reference.")
        columns.pop(gold, None)
        columns["reference"] = list(lists[gold])
    return columns

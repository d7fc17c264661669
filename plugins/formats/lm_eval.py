"""The logs that lm-evaluation-harness and lmms-eval write with `--log_samples`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from judgebench import Format, InputError, Row

_MORE_OF_A_QUESTION = ("options", "choices", "passage", "input")
_NOT_FROM_DOC = ("id", "question_id", "idx", "index")


class LmEval(Format):
    answers_layout = "a log of lm-eval or lmms-eval: `resps` as answer, `target` as reference"

    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        return "doc_id" in row and ("resps" in row or "filtered_resps" in row)

    def read_answers(self, rows: Iterable[Row]) -> Iterator[Row]:
        rows = iter(rows)
        start = list(islice(rows, 1000))
        has_numbers = any(map(_has_number, start))
        for row in chain(start, rows):
            has_numbers = has_numbers or _has_number(row)
            # A task with several filters logs each response once for each.
            if row.data.get("filter") == start[0].data.get("filter"):
                yield row._replace(data=_answer(row) | _reference(row, has_numbers))


def _has_number(row: Row) -> bool:
    target = str(row.data.get("target"))
    return target != "0" and target.lstrip("-")[:1].isdigit()


def _answer(row: Row) -> dict[str, Any]:
    field = "resps" if row.data.get("resps") is not None else "filtered_resps"
    samples, doc = row.require(field), row.data.get("doc") or {}
    while isinstance(samples, list) and len(samples) == 1 and isinstance(samples[0], list):
        samples = samples[0]
    samples = [samples] if isinstance(samples, str) else samples
    is_likelihood = isinstance(samples, list) and str(samples[-1:]) in ("['False']", "['True']")
    is_text = isinstance(samples, list) and samples and isinstance(samples[0], str)
    if not is_text or (is_likelihood and len(samples) == 2 and samples[0].startswith("-")):
        raise InputError(
            f"{row.where}: the field 'resps' holds no generated text. Only logs of generate_until "
            "tasks can be judged."
        )
    named = [doc.get(name) for name in ("question", "instruction", "prompt")]
    if any(map(doc.get, _MORE_OF_A_QUESTION)) and row.data.keys() & {"input", "arguments"}:
        named = []  # only the prompt has all of it
    return {
        "id": doc.get("question_id", doc.get("id", row.require("doc_id"))),
        "question": next((text for text in named if isinstance(text, str)), None) or _prompt(row),
        "answer": samples[0],
        "category": doc.get("category"),
        "doc": doc,
        **{name: row.data.get(name) for name in ("resps", "filtered_resps")},
        "other_samples": samples[1:],
        **{name: doc[name] for name in ("context", "contexts") if name in doc},
    }


def _reference(row: Row, has_numbers: bool) -> dict[str, Any]:
    """A task with no right answer gives every row the target 0."""
    target, doc = row.data.get("target"), row.data.get("doc") or {}
    values = {str(value) for name, value in doc.items() if name not in _NOT_FROM_DOC}
    if isinstance(target, int | float) and not doc.keys() & {"options", "choices"}:
        target = str(target)  # with options or choices, a number is an index instead
    if target == "0" and not has_numbers and "0" not in values:
        return {}
    return {"references": target} if isinstance(target, str | list) else {}


def _prompt(row: Row) -> Any:
    if "input" in row.data:
        return row.data["input"]
    arguments = row.require("arguments")
    try:
        first = arguments["gen_args_0"]["arg_0"] if isinstance(arguments, dict) else arguments[0]
        return first[0] if isinstance(first, list) else first
    except (LookupError, TypeError):
        raise InputError(f"{row.where}: the field 'arguments' holds no prompt.") from None

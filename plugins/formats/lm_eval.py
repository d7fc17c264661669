"""The logs that lm-evaluation-harness writes with `--log_samples`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgebench import Format, InputError, Row


class LmEval(Format):
    def holds_answers(self, row: Mapping[str, Any]) -> bool:
        return "doc_id" in row and "resps" in row

    def read_answers(self, rows: Iterable[Row]) -> Iterator[Row]:
        first_filter = None
        for row in rows:
            # A task with several filters logs each response once for each.
            first_filter = first_filter or row.data.get("filter")
            if row.data.get("filter") == first_filter:
                yield row._replace(data=_answer(row))


def _answer(row: Row) -> dict[str, Any]:
    responses, doc = row.require("resps"), row.data.get("doc") or {}
    generated = isinstance(responses, list) and len(responses) == 1 and responses[0]
    if not isinstance(generated, list) or not isinstance(generated[0], str):
        raise InputError(
            f"{row.where}: the field 'resps' holds no generated text. Only logs of generate_until "
            "tasks can be judged."
        )
    named = (doc.get(name) for name in ("question", "instruction", "prompt"))
    found = {
        "id": doc.get("question_id", doc.get("id", row.require("doc_id"))),
        "question": next((text for text in named if isinstance(text, str)), None) or _prompt(row),
        "answer": generated[0],
        "category": doc.get("category"),
        "doc": doc,
    }
    target = row.data.get("target")
    return {**found, "reference": target} if isinstance(target, str) else found


def _prompt(row: Row) -> Any:
    arguments = row.require("arguments")
    try:
        return arguments["gen_args_0"]["arg_0"] if isinstance(arguments, dict) else arguments[0][0]
    except (LookupError, TypeError):
        raise InputError(f"{row.where}: the field 'arguments' holds no prompt.") from None

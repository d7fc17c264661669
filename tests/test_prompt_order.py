"""The calls about one answer start with the long text that they share, for providers to cache."""

import pytest

from support.files import write_jsonl
from support.scripts import any_task

LONG = "A long text. " * 20


@pytest.mark.parametrize(
    ("task", "column", "flags"),
    [
        ("checklist", "answer", ()),
        ("faithfulness", "context", ("--set", "protocol.together=false")),
        ("hallucination", "context", ()),
        ("summary_pyramid", "answer", ()),
        ("summary_roleplay", "answer", ()),
    ],
)
def test_what_differs_comes_after_what_is_shared(judge, server, task, column, flags):
    server.script = any_task
    row = {"question": "Q?", "answer": "A.", "reference": "R.", "checklist": ["One", "Two"]}
    assert (
        judge(task, "--answers", write_jsonl("m.jsonl", [row | {column: LONG}]), *flags).code == 0
    )
    sent = {str(request.body["messages"]) for request in server.requests}
    starts = [text.partition(LONG.strip())[0] for text in sent if LONG.strip() in text]
    assert len(starts) > 1 and len(set(starts)) == 1

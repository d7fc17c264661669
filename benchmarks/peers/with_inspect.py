"""The same judging in Inspect: one cached call to a sample, and a score read from its reply."""

import json
import re
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate

INSTRUCTION = "Grade this answer from 1 to 10, and end with a rating in double brackets. " * 6


@scorer(metrics=[mean()])
def rating():
    async def score(state, target):
        return Score(value=int(re.search(r"\[\[(\d+)\]\]", state.output.completion)[1]))

    return score


rows = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
samples = [Sample(f"{INSTRUCTION}\n{row['question']}\n{row['answer']}") for row in rows]
[log] = inspect_ai.eval(
    inspect_ai.Task(samples, solver=generate(cache=True), scorer=rating()),
    model="openai-api/local/judge",
    model_base_url=sys.argv[2],
    max_connections=32,
    display="none",
)
print(log.results.completed_samples)

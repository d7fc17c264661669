"""Ragas's faithfulness, for faithfulness.py. Usage: with_ragas.py ROWS URL collections|classic"""

import asyncio
import json
import sys
from pathlib import Path

from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from ragas import SingleTurnSample, metrics
from ragas.llms import LangchainLLMWrapper, llm_factory
from ragas.metrics import collections

file, url, interface = sys.argv[1:]


async def score(row: dict) -> float:
    given = {
        "user_input": row["question"],
        "response": row["answer"],
        "retrieved_contexts": row["context"],
    }
    if interface == "classic":
        llm = LangchainLLMWrapper(ChatOpenAI(model="judge", base_url=url))
        return await metrics.Faithfulness(llm=llm).single_turn_ascore(SingleTurnSample(**given))
    async with AsyncOpenAI(base_url=url) as client:
        metric = collections.Faithfulness(llm=llm_factory("judge", client=client))
        return (await metric.ascore(**given)).value


async def main() -> None:
    scores = [await score(json.loads(line)) for line in Path(file).read_text().splitlines()]
    print(100 * sum(scores) / len(scores))


asyncio.run(main())

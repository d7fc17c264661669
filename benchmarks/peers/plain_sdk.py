"""The script that people write: 32 threads on the SDK, keeping nothing. Prints the rows scored."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai

client = openai.OpenAI(base_url=sys.argv[2], api_key="none")
INSTRUCTION = "Grade this answer from 1 to 10, and end with a rating in double brackets. " * 6


def grade(line: str) -> bool:
    row = json.loads(line)
    messages = [{"role": "user", "content": f"{INSTRUCTION}\n{row['question']}\n{row['answer']}"}]
    try:
        reply = client.chat.completions.create(
            model="judge", messages=messages, temperature=0, max_tokens=1024
        )
    except openai.APIError:
        return False
    return bool(re.search(r"\[\[(\d+)\]\]", reply.choices[0].message.content))


with ThreadPoolExecutor(32) as pool:
    print(sum(pool.map(grade, Path(sys.argv[1]).read_text().splitlines())))

"""How often the bill alone shows reasoning, and how often it seems to where there was none.

The texts are real answers and judgments from ../shared/data, counted by real tokenizers.
"""

import gzip
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from judgebench import Reply
from judgebench.engine.reasoning import hidden_tokens
from support.files import DATA

TOKENIZERS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")
FOLDERS = (
    *("recent/arena-hard-v2", "recent/wildbench", "benchmarks/mt-bench"),
    *("benchmarks/arena-hard", "judges/ja-mt-bench"),
)
SHORTEST = 200  # characters


def texts_in(value):
    if isinstance(value, str) and len(value) >= SHORTEST:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def all_texts():
    for path in (path for folder in FOLDERS for path in (DATA / folder).rglob("*.json*.gz")):
        content = gzip.decompress(path.read_bytes())
        for part in content.splitlines() if ".jsonl" in path.name else [content]:
            yield from texts_in(json.loads(part))


def main():
    texts = sorted(set(all_texts()))
    print(f"{len(texts):,} texts. Found, with reasoning of so many times the visible tokens:")
    for name in TOKENIZERS:
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        counts = [len(tokenizer.encode(text).ids) for text in texts]
        print(name)
        for times in (0, 0.5, 1, 2, 4):
            found = sum(
                hidden_tokens(Reply(text, output_tokens=round(count * (1 + times)))) > 0
                for text, count in zip(texts, counts, strict=True)
            )
            print(f"  {times:>3}: {found:,} ({found / len(texts):.1%})")


if __name__ == "__main__":
    main()

"""The calls and the text that `faithfulness` sends, beside Ragas's. About a minute.

Usage: python benchmarks/faithfulness.py DATA [PYTHON], where DATA holds `recent/faithbench`, and
PYTHON has Ragas. Without it, Ragas is installed into benchmarks/.venv-ragas on first use.

Both tools send the context once, so the ratio nears 1 as the context grows.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from speed import python_with

HERE = Path(__file__).resolve().parent
RAGAS = ("ragas==0.4.3", "langchain-community<0.4.2")
ANSWERS, CLAIMS, LONG_CONTEXT = 30, 5, 10_000
REASON = "The context says so."

Row = dict[str, Any]


def rows_of(data: Path, length: int | None) -> list[Row]:
    """With `length`, other articles follow each summary's own, up to that many characters."""
    files = sorted((data / "recent/faithbench").glob("batch_*.json.gz"))
    samples = [s for f in files for s in json.loads(gzip.decompress(f.read_bytes()))["samples"]]
    articles, chance = sorted({sample["source"] for sample in samples}), Random(0)
    rows = []
    for number, sample in enumerate(chance.sample(samples, ANSWERS)):
        context = [sample["source"]]
        for other in chance.sample(articles, len(articles)) if length else ():
            if other not in context and (room := length - sum(map(len, context))) > 0:
                context.append(other[:room])
        answer = " ".join(sample["summary"].split())
        rows.append(
            {"id": number, "question": "Summarize the text.", "answer": answer, "context": context}
        )
    return rows


def letters(text: str) -> str:
    """What stays of a text, whether or not it is written as JSON."""
    return re.sub(r"\W", "", text)


def claims_of(answer: str) -> list[str]:
    words = answer.split()
    ends = [len(words) * n // CLAIMS for n in range(CLAIMS + 1)]
    return [" ".join(words[ends[n] : ends[n + 1]]) for n in range(CLAIMS)]


def reply_to(prompt: str, rows: list[Row]) -> str:
    """Every tool gets the same claims, and is told that they are all supported."""
    if "<claim>" in prompt:
        return f"{REASON}\n[[supported]]"
    if "<claim number=" in prompt:
        asked = re.findall(r'<claim number="(\d+)">\n(.*)', prompt)
        return json.dumps({n: {"claim": c, "reason": REASON, "supported": True} for n, c in asked})
    seen = letters(prompt)
    answers = (row["answer"] for row in rows if letters(row["answer"]) in seen)
    claims = claims_of(max(answers, key=len))
    if "<answer>" in prompt:
        return "\n".join(f"- {claim}" for claim in claims)
    if '"verdict"' in prompt:
        verdicts = [{"statement": claim, "reason": REASON, "verdict": 1} for claim in claims]
        return json.dumps({"statements": verdicts})
    return json.dumps({"statements": claims})


class Judge(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, rows: list[Row]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.rows, self.sizes = rows, list[int]()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


class Handler(BaseHTTPRequestHandler):
    server: Judge

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        texts = [message["content"] for message in request["messages"]]
        self.server.sizes.append(sum(map(len, texts)))
        message = {"role": "assistant", "content": reply_to("\n".join(texts), self.server.rows)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"id": "1", "model": "judge", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def measured(rows: list[Row], python: str) -> dict[str, list[int]]:
    """By tool, the characters in the messages of each call."""
    with Judge(rows) as judge, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=judge.serve_forever, daemon=True).start()
        Path(home, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        ours = (
            *(sys.executable, "-m", "judgebench", "run", "--task", "faithfulness", "--json"),
            *("--answers", "rows.jsonl", "--judge", "openai/judge", "--no-cache", "--no-report"),
            *("--judge-args", f"base_url={judge.url}"),
        )
        theirs = (python, str(HERE / "peers/with_ragas.py"), "rows.jsonl", judge.url)
        commands = {
            "judgebench": ours,
            "judgebench, `together=false`": (*ours, "--set", "protocol.together=false"),
            "Ragas, `metrics.collections`": (*theirs, "collections"),
            "Ragas, `metrics` with LangChain": (*theirs, "classic"),
        }
        settings = {
            "OPENAI_API_KEY": "none",
            "RAGAS_DO_NOT_TRACK": "true",
            "JUDGEBENCH_CACHE": home,
        }
        sizes = {}
        for name, command in commands.items():
            sizes[name] = judge.sizes = []
            ran = subprocess.run(
                command, cwd=home, env=os.environ | settings, capture_output=True, text=True
            )
            if ran.returncode or figure_in(ran.stdout) != 100:
                sys.exit(f"{name} did not pass every answer:\n{ran.stderr}")
        judge.shutdown()
    return sizes


def figure_in(output: str) -> float:
    printed = json.loads(output)
    return printed["metrics"][0]["value"] if isinstance(printed, dict) else printed


def main(data: str, python: str | None = None) -> None:
    python = python or python_with(".venv-ragas", *RAGAS)
    print("| Context | Tool | Calls | Characters sent for an answer | judgebench sends |")
    print("|---:|---|---:|---:|---:|")
    for length in (None, LONG_CONTEXT):
        rows = rows_of(Path(data), length)
        context = fmean(sum(map(len, row["context"])) for row in rows)
        sizes = measured(rows, python)
        ours = sizes["judgebench"]
        for name, own in sizes.items():
            ratio = sum(ours) / sum(own)
            cells = f"{context:,.0f} | {name} | {len(own)} | {sum(own) / ANSWERS:,.0f}"
            print(f"| {cells} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

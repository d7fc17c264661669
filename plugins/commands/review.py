"""`judgebench review`: the flags and output of LLaVA's eval_gpt_review scripts."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from hashlib import sha256
from pathlib import Path
from typing import Any

import judgebench
from judgebench import Command, InputError, Judgment
from judgebench.data.rows import read_rows
from judgebench.options import RunOptions
from judgebench.records.rows import normal_id
from judgebench.terminal import warn

_AS_IN_A_RUN = ("judge_args", "concurrency", "dry_run", "max_cost")


class Review(Command):
    summary = "Write a review file as LLaVA's script does"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("-q", "--question", required=True, help="the file of questions")
        add("-c", "--context", help="the file of captions; Vicuna's text-only questions need none")
        add("-r", "--rule", required=True, help="LLaVA's rule.json")
        add(
            "-a",
            "--answer-list",
            nargs=2,
            required=True,
            metavar=("REFERENCE", "CANDIDATE"),
            help="two files: the reference answers, and then the answers to grade",
        )
        add(
            "-o",
            "--output",
            required=True,
            help="the review file to write; if it exists, the command continues it",
        )
        add(
            "--max-tokens",
            type=int,
            default=1024,
            help="the most tokens in one review (default 1024)",
        )
        add("--judge", metavar="BACKEND/NAME", help="the judge; default: JUDGEBENCH_JUDGE")
        RunOptions.lend_flags(parser, *_AS_IN_A_RUN)
        add(
            "--assets",
            action="append",
            default=[],
            metavar="DIR",
            help="look for LLaVA's prompt.jsonl in this folder",
        )
        add(
            "--no-cache",
            action="store_true",
            help="get new reviews, and do not use the cached ones",
        )
        add(
            "--upstream-rules",
            action="store_true",
            help="read only the first line of a review, as LLaVA's script does",
        )

    def run(self, args: Namespace) -> int:
        judge = args.judge or os.environ.get("JUDGEBENCH_JUDGE", "").strip()
        if judge in ("", "embedded"):
            raise InputError(
                "review needs a judge that writes, and LLaVA's own, gpt-4-0314, is retired. "
                "Name one with --judge openai/MODEL, or in JUDGEBENCH_JUDGE."
            )
        file = _ReviewFile(args, judge)
        if not (remaining := file.remaining()):
            print(f"{args.output} is already complete.", file=sys.stderr)
            return 0
        task, overrides = _task(args)
        try:
            results = judgebench.run(
                task,
                data=args.question,
                answers={"candidate": args.answer_list[1]},
                ids=remaining,
                overrides=overrides,
                judge=judge,
                **{name: getattr(args, name) for name in _AS_IN_A_RUN},
                assets=[Path(args.rule).expanduser().parent, *args.assets],
                cache=not args.no_cache,
                upstream_rules=args.upstream_rules,
                max_failures=min(1, 0.05 * len(file.numbers) / len(remaining)),
                output=False,
                on_judgment=None if args.dry_run else file.append,
            )
        finally:
            file.tidy()
        if args.dry_run:
            print(results)
        elif results.counts["cached"] and not results.counts["calls"]:
            warn("Every review came from the cache. For a new judge run, add --no-cache.")
        if results.reason:
            raise judgebench.JudgebenchError(f"{results.reason} Run the same command to resume.")
        return 0


def _task(args: Namespace) -> tuple[str, dict[str, Any]]:
    overrides = {
        "baseline.source": args.answer_list[0],
        "judge.max_tokens": args.max_tokens,
        "assets.rules": args.rule,
    }
    if not args.context:
        return "vicuna_bench", overrides
    has_boxes = any("instances" in row.data for row in read_rows(args.context))
    overrides["questions.join.0.source"] = args.context
    return "llava_bench_coco" if has_boxes else "llava_bench", overrides


class _ReviewFile:
    """Rows are appended as they arrive, and put in the questions' order at the end.

    Upstream's rows have no field for the judge, so a hidden file beside them names it.
    """

    def __init__(self, args: Namespace, judge: str) -> None:
        self._path = Path(args.output).expanduser()
        self._judge, self._judge_file = judge, self._path.with_name(f".{self._path.name}.judge")
        self.numbers = {id_: number for number, id_ in enumerate(_answer_ids(args.question), 1)}
        self._answer_ids = [
            _answer_ids(args.answer_list[0]),
            _answer_ids(args.answer_list[1], by_text=True),
        ]
        self._rows: dict[str, dict[str, Any]] = {}
        self._appended = False
        for row in read_rows(self._path) if self._path.exists() else ():
            self._adopt(row)
        if self._rows:
            self._check_judge()

    def remaining(self) -> list[str]:
        from judgebench_plugins.formats.llava import UNREADABLE

        done = {
            id_
            for id_, row in self._rows.items()
            if row.get("tuple", row.get("score")) != UNREADABLE
        }
        return [id_ for id_ in self.numbers if id_ not in done]

    def append(self, judgment: Judgment) -> None:
        from judgebench_plugins.formats.llava import review_row

        if judgment.calls[-1].reply is None:  # no review came, so there is no row
            return
        if not self._appended:
            self._rewrite()  # so that appending starts on a new line, in the same encoding
            self._judge_file.write_text(self._judge, encoding="utf-8")
        ids = [ids[judgment.id] for ids in self._answer_ids]
        row = self._rows[judgment.id] = review_row(judgment, self.numbers[judgment.id], ids)
        with self._path.open("a", encoding="ascii", newline="\n") as file:
            file.write(json.dumps(row) + "\n")
        self._appended = True

    def tidy(self) -> None:
        if self._appended:
            self._rewrite()

    def _rewrite(self) -> None:
        from judgebench.table_writers import write_json_lines

        write_json_lines(self._path, [self._rows[id_] for id_ in self.numbers if id_ in self._rows])

    def _check_judge(self) -> None:
        if not self._judge_file.exists():
            warn(
                f"{self._path} has {len(self._rows)} reviews by an unknown judge, which are kept. "
                f"If that was not {self._judge}, choose another --output."
            )
        elif (earlier := self._judge_file.read_text(encoding="utf-8").strip()) != self._judge:
            raise InputError(
                f"{self._path} was written by {earlier}, not {self._judge}. "
                "Choose another --output."
            )

    def _adopt(self, row: "judgebench.Row") -> None:
        from judgebench_plugins.formats.llava import stored_pair

        stored_pair(row)
        id_ = normal_id(row.require("question_id"))
        for field, ids in zip(("answer1_id", "answer2_id"), self._answer_ids, strict=True):
            if id_ not in self.numbers or str(row.data.get(field, ids.get(id_))) != str(
                ids.get(id_)
            ):
                raise InputError(
                    f"{row.where}: this reviews another question or answer than those given "
                    f"(question {id_}, {field} {row.data.get(field)}). Choose another --output."
                )
        self._rows[id_] = row.data


def _answer_ids(path: str, by_text: bool = False) -> dict[str, Any]:
    """By question id. Where an answer has none, upstream puts the question's for the reference.

    A candidate gets a digest of its text, so that resuming can tell it from another model's.
    """
    ids = {}
    for row in read_rows(path, columns=["question_id", "text"]):
        question = row.require("question_id")
        digest = sha256(ascii(row.data.get("text")).encode()).hexdigest()[:22]
        ids[normal_id(question)] = row.data.get("answer_id", digest if by_text else question)
    return ids

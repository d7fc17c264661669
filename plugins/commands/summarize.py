"""`judgebench summarize`: the flags and output of LLaVA's summarize_gpt_review.py."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from judgebench import Command, InputError
from judgebench.data.rows import read_rows
from judgebench.records.rows import normal_id
from judgebench.terminal import printable, warn

_PREFIXES = ("gpt4_text", "reviews_", "review_")


class Summarize(Command):
    summary = "Summarize review files as LLaVA's script does"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("-d", "--dir", help="a folder of review files")
        parser.add_argument(
            "-f",
            "--files",
            nargs="*",
            default=[],
            help="review files; with --dir, they are in that folder",
        )
        parser.add_argument(
            "-v",
            "--version",
            help="0613 keeps the files with 0613 in their name, and 0314 keeps the others",
        )
        parser.add_argument(
            "-s",
            "--select",
            nargs="*",
            default=[],
            help="keep only the files with all these texts in their name",
        )
        parser.add_argument(
            "-i", "--ignore", nargs="*", default=[], help="question ids to leave out"
        )
        parser.add_argument(
            "--upstream-rules",
            action="store_true",
            help="count [-1, -1] and duplicate rows in the means, as LLaVA's script does",
        )

    def run(self, args: Namespace) -> int:
        summaries = [(name, _scores(path, args)) for name, path in _chosen(args)]
        if not summaries:
            warn("no review file was found, or none is left after --select and --version.")
        for name, scores in summaries:
            print(printable(name))
            for category, pairs in sorted(scores.items()):
                print(printable(category), *_figures(pairs))
            print("=" * 33)
        return 0 if all(scores for _, scores in summaries) else 3


def _chosen(args: Namespace) -> Iterator[tuple[str, Path]]:
    names = args.files
    if not names and args.dir is None:
        raise InputError("name review files with -f, or their folder with -d.")
    folder = Path(args.dir or "").expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if not names:
        found = (path.name for path in folder.glob("*.jsonl"))
        names = [name for name in found if name.startswith(_PREFIXES) or "review" in args.dir]
    for file in sorted(names):
        name = Path(file).name.replace("gpt4_text_", "").replace(".jsonl", "")
        version = "0613" if "0613" in name else "0314"
        if all(part in name for part in args.select) and args.version in (None, version):
            yield name, folder / file


def _scores(path: Path, args: Namespace) -> dict[str, list[list[float]]]:
    from judgebench_plugins.formats.llava import UNREADABLE, stored_pair

    ignored = set(map(normal_id, args.ignore))
    rows = [
        (normal_id(row.data.get("question_id", row.where)), row, stored_pair(row))
        for row in read_rows(path)
    ]
    rows = [row for row in rows if row[0] not in ignored]
    unreadable = sum(pair == UNREADABLE for _, _, pair in rows)
    if unreadable:
        fate = (
            "averaged in" if args.upstream_rules else "left out; --upstream-rules averages them in"
        )
        warn(f"{path}: {unreadable} of {len(rows)} rows hold [-1, -1] and are {fate}.")
    if not args.upstream_rules:
        readable = [row for row in rows if row[2] != UNREADABLE]
        rows = list({row[0]: row for row in readable}.values())
        if repeated := len(readable) - len(rows):
            warn(f"{path}: {repeated} rows repeat a question. Only its last row counts.")
    scores: dict[str, list[list[float]]] = {}
    for _, row, pair in rows:
        for category in ["all", *([str(row.data["category"])] if "category" in row.data else [])]:
            scores.setdefault(category, []).append(pair)
    if not scores:
        warn(f"{path} has no scores.")
    return scores


def _figures(pairs: list[list[float]]) -> list[float]:
    """The means are rounded before they are divided, because upstream's are."""
    import numpy as np

    reference, candidate = (round(mean, 3) for mean in np.mean(pairs, axis=0).tolist())
    relative = candidate / reference * 100 if reference else float("nan")
    return [round(relative, 1), round(reference * 10, 1), round(candidate * 10, 1)]

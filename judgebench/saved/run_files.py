"""The files of a run folder. Whatever a run wrote, these read back: they have no size limits."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from judgebench.data.images import ImageOnDisk
from judgebench.errors import InputError
from judgebench.files import json_line, replacing
from judgebench.records.cases import Item, Judgment
from judgebench.records.image_cells import file_name, is_inline
from judgebench.records.messages import Image, Reply
from judgebench.records.results import Summary, refuse_if_newer
from judgebench.records.transcripts import Transcript
from judgebench.saved import format_1
from judgebench.store import ById, Items, Judgments, Store

T = TypeVar("T")

MANIFEST = "run.json"
RESULTS = "results.json"
JUDGMENTS = "judgments.jsonl"
MISSING = "missing.jsonl"
ITEMS = "items.jsonl"
ANSWERS = "answers"
IMAGES = "images"
REPORT = "report.html"
LABELS = "labels.jsonl"
THEMES = "themes.yaml"
_MOST_IMAGE_BYTES = 200 * 2**20
_IMAGE_NAME = re.compile(r"[0-9a-f]{64}\.(jpeg|png|gif|webp)")


def safe_name(name: str) -> str:
    """A file name that cannot point elsewhere, and differs for different names."""
    safe = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII).lstrip(".")[:80]
    return safe if safe == name else f"{safe}-{sha256(ascii(name).encode()).hexdigest()[:6]}"


def write_lines(path: Path, lines: Iterable[bytes]) -> None:
    with replacing(path) as scratch, scratch.open("wb", buffering=2**18) as file:
        file.writelines(lines)


def write_items(folder: Path, items: Iterable[tuple[str, Item]]) -> None:
    """Each item comes with its task. Its image is kept for the report."""
    written: set[str] = set()
    room = _MOST_IMAGE_BYTES

    def kept(image: Image | None) -> str | None:
        nonlocal room
        if not image:
            return None
        name = f"{image.sha256}.{image.media_type.removeprefix('image/')}"
        if name not in written and len(data := image.data) <= room:
            written.add(name)
            room -= len(data)
            with replacing(folder / IMAGES / name) as scratch:
                scratch.write_bytes(data)
        return name if name in written else None

    rows = (_item_row(task, item, kept(item.image)) for task, item in items)
    write_lines(folder / ITEMS, map(json_line, rows))


def write_answers(
    folder: Path,
    task: str,
    model: str,
    names: Sequence[str],
    items: Iterable[Item],
    failures: Mapping[tuple[str, str], str],
) -> None:
    """Generated answers, in a form that `--answers` reads. `names` are those of its samples."""
    rows = (
        _answer_row(item, name, failures.get((item.id, name)))
        for item in items
        for name in names
        if item.answers.get(name) or (item.id, name) in failures
    )
    write_lines(
        folder / ANSWERS / safe_name(task) / f"{safe_name(model)}.jsonl", map(json_line, rows)
    )


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        data = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / MANIFEST}: cannot read this file of a run: {error}") from error
    if not isinstance(data, dict):
        return {}
    refuse_if_newer(data, folder / MANIFEST)
    return format_1.manifest(data)


def read_summary(folder: Path) -> Summary | None:
    """None if results.json is absent or damaged. It can be worked out again from the rest."""
    try:
        data = json.loads((folder / RESULTS).read_bytes())
        refuse_if_newer(data, folder / RESULTS)
        summary = Summary.from_json(data)
    except (OSError, ValueError, AttributeError, KeyError):
        return None
    return format_1.summary(summary)


def read_judgments(folder: Path) -> list[Judgment]:
    """With the missing ones last, and each with its item. Their texts go into a store."""
    store = Store()
    items, stored, judgments = _read_items(folder, store), Judgments(store), []
    for name in (JUDGMENTS, MISSING):
        for line, judgment in _lines(folder / name, _judgment):
            if item := items.get(judgment.task, {}).get(judgment.id):
                judgment.id, judgment.item = item.id, item.seen_with(judgment.models)
            judgments.append(stored.add(judgment, line))
    return judgments


def read_replies(*folders: Path) -> Mapping[str, Reply]:
    """By their keys in the cache. A damaged line ends those of its folder."""
    replies = ById(Reply, Store())
    for folder in folders:
        with suppress(InputError):
            for _, judgment in _lines(folder / JUDGMENTS, _judgment):
                for call in filter(attrgetter("key"), judgment.calls):
                    replies[call.key] = call.as_reply()
    return replies


def _judgment(line: bytes) -> tuple[bytes, Judgment]:
    """With the line as it would be written today."""
    current = format_1.judgment_row(row := json.loads(line))
    return line if current is row else json_line(current), Judgment.from_json(current)


def _read_items(folder: Path, store: Store) -> dict[str, dict[str, Item]]:
    """By task and id."""

    @cache
    def image(name: str) -> Image | None:
        file = folder / IMAGES / name
        if not _IMAGE_NAME.fullmatch(name) or not file.is_file():
            return None
        return ImageOnDisk(file.absolute().read_bytes, f"image/{file.suffix[1:]}")

    def keyed(line: bytes) -> tuple[str, Item]:
        row = json.loads(line)
        answers = {model: tuple(turns) for model, turns in row["answers"].items()}
        item = Item(row["id"], tuple(row["questions"]), row["fields"], answers)
        item.references, item.position = tuple(row["references"]), row["position"]
        item.image = image(row["image"]) if "image" in row else None
        item.prompt = Transcript.from_json(row["prompt"]) if "prompt" in row else None
        for model, own in row.get("transcripts", {}).items():
            item.transcripts[model] = Transcript.from_json(own)
        item.answers = format_1.answers(item)
        return row["task"], item

    stored = defaultdict[str, Items](lambda: Items(store))
    items: dict[str, dict[str, Item]] = {}
    for task, item in _lines(folder / ITEMS, keyed):
        items.setdefault(task, {})[item.id] = stored[task].add(item)
    return items


def _lines(path: Path, convert: Callable[[bytes], T]) -> Iterator[T]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.isspace():
                    yield convert(line)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{path}:{number}: this line of the run is damaged ({error!r:.100}). "
                    "Run its command again: cached replies cost nothing."
                ) from error


def _item_row(task: str, item: Item, image_file: str | None) -> dict[str, Any]:
    transcripts = {
        model: replace(own, fields=_without_pixels(own.fields)).to_json()
        for model, own in item.transcripts.items()
    }
    return {
        "task": task,
        "id": item.id,
        "position": item.position,
        "questions": item.questions,
        "references": item.references,
        "answers": item.answers,
        "fields": _without_pixels(item.fields),
        **({"image": image_file} if image_file else {}),
        **({"transcripts": transcripts} if transcripts else {}),
        **({"prompt": item.prompt.to_json()} if item.prompt else {}),
    }


def _answer_row(item: Item, name: str, failure: str | None) -> dict[str, Any]:
    if failure:  # it is read as a missing answer, so that the file cannot pass without it
        said = (*item.answers.get(name, ()), "$ERROR$")
        return {
            "id": item.id,
            "question": _one(item.questions),
            "answer": _one(said),
            "error": failure,
        }
    own = item.transcripts.get(name) or Transcript()
    row: dict[str, Any] = {
        "id": item.id,
        "question": _one(item.questions),
        "answer": _one(item.answers[name]),
    }
    if own.turns or own.history:
        row = {"id": item.id, "messages": item.transcript(name).chat()}
    return row | {column: value for column, value in own.fields.items() if column not in row}


def _without_pixels(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(image := fields.get("image"), dict | bytes) or is_inline(image):
        return {**fields, "image": file_name(image)}
    return fields


def _one(turns: tuple[str, ...]) -> str | tuple[str, ...]:
    return turns[0] if len(turns) == 1 else turns

"""Read a dataset from the Hugging Face Hub: `hf://OWNER/NAME[/CONFIG][@REVISION][:SPLIT]`."""

import re
from collections.abc import Iterator
from typing import Any

from judgebench.data.rows import Row
from judgebench.errors import InputError, suggest

_ADDRESS = re.compile(
    r"hf://(?:datasets/)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<config>[^@:]+))?"
    r"(?:@(?P<revision>[^:]+))?(?::(?P<split>.+))?"
)


def dataset_name(address: str) -> str:
    return _parse(address)["repo"].split("/")[1]


def hub_rows(address: str) -> Iterator[Row]:
    import datasets

    dataset = _load(address)
    for name, feature in dataset.features.items():
        if isinstance(feature, datasets.Image):  # keep the bytes: no Pillow, no re-encoding
            dataset = dataset.cast_column(name, datasets.Image(decode=False))
    _refuse_converted_text(dataset, address)
    for number, data in enumerate(dataset, 1):
        yield Row(data, f"{address} row", number)


def _parse(address: str) -> re.Match[str]:
    if parts := _ADDRESS.fullmatch(address):
        return parts
    raise InputError(f"{address}: write a dataset as hf://OWNER/NAME[/CONFIG][@REVISION][:SPLIT].")


def _load(address: str) -> Any:
    import datasets

    parts = _parse(address)
    try:
        splits = datasets.load_dataset(parts["repo"], parts["config"], revision=parts["revision"])
    except Exception as error:
        raise InputError(
            f"{address}: cannot load this dataset: {str(error).strip()}\n"
            "A private or gated dataset needs HF_TOKEN or `hf auth login`. With HF_HUB_OFFLINE=1, "
            "a copy that was loaded before is used."
        ) from error
    split = parts["split"] or (next(iter(splits)) if len(splits) == 1 else None)
    if split is None:
        raise InputError(f"{address} has several splits: add one of :{', :'.join(splits)}.")
    if split not in splits:
        raise InputError(f"{address}: there is no split {split!r}. {suggest(split, splits)}")
    return splits[split]


def _refuse_converted_text(dataset: Any, address: str) -> None:
    """`datasets` reads a JSON column of date-like strings as timestamps, and the text is gone."""
    for name in ("answer", "answers", "reference"):
        if str(getattr(dataset.features.get(name), "dtype", "")).startswith("timestamp"):
            raise InputError(
                f"{address}: the column {name!r} arrives as timestamps, not as the text that was "
                "written. Download the dataset's file and name that instead."
            )

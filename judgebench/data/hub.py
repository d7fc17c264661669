"""Read a dataset from the Hugging Face Hub: `hf://OWNER/NAME[/CONFIG][@REVISION][:SPLIT]`."""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from judgebench.errors import InputError, suggest
from judgebench.records.rows import Row

_ADDRESS = re.compile(
    r"hf://(?:datasets/)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<config>[^@:]+))?"
    r"(?:@(?P<revision>[^:]+))?(?::(?P<split>.+))?"
)
_MEDIA = ("Image", "Audio", "Video", "Pdf")


def dataset_name(address: str) -> str:
    return _parse(address)["repo"].split("/")[1]


def hub_rows(address: str) -> Iterator[Row]:
    yield from rows_of(_load(address), address)


def rows_of(dataset: Any, source: str) -> Iterator[Row]:
    _refuse_converted_text(dataset, source)
    for number, data in enumerate(undecoded(dataset), 1):
        yield Row(data, f"{source} row", number)


def undecoded(dataset: Any) -> Any:
    """Its images stay bytes, which needs neither Pillow nor encoding them again."""

    def visit(feature: Any) -> None:
        for inner in feature.values() if isinstance(feature, dict) else ():
            visit(inner)
        if hasattr(feature, "feature"):  # a list
            visit(feature.feature)
        elif type(feature).__name__ in _MEDIA:
            feature.decode = False

    dataset = dataset.with_format(None)  # a copy. To cast a list would write into its folder
    visit(dataset.info.features)
    return dataset


def only_split(builder: Any, split: str) -> Any:
    """`datasets` prepares every split that the builder lists, whichever one is asked for."""
    for listing in (builder.config.data_files or {}, builder.info.splits or {}):
        for other in [name for name in listing if str(name) != split]:
            listing.pop(other)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def _parse(address: str) -> re.Match[str]:
    if parts := _ADDRESS.fullmatch(address):
        return parts
    raise InputError(f"{address}: write a dataset as hf://OWNER/NAME[/CONFIG][@REVISION][:SPLIT].")


def _load(address: str) -> Any:
    try:
        return _load_split(address)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{address}: cannot load this dataset: {str(error).strip()}\n"
            "A private or gated dataset needs HF_TOKEN or `hf auth login`. With HF_HUB_OFFLINE=1, "
            "a copy that was loaded before from the same address is used."
        ) from error


def _load_split(address: str) -> Any:
    import datasets

    repo, config, revision = _parse(address).group("repo", "config", "revision")
    try:
        builder = datasets.load_dataset_builder(
            repo, config, revision=revision, cache_dir=str(_cache_folder(address))
        )
    except ConnectionError:  # offline, but the whole dataset may be in the usual cache
        whole = datasets.load_dataset(repo, config, revision=revision)
        return whole[_chosen_split(address, list(whole))]
    splits = builder.config.data_files or builder.info.splits or {}  # offline, no files are listed
    return only_split(builder, _chosen_split(address, list(map(str, splits))))


def _cache_folder(address: str) -> Path:
    """A folder for each address. In the usual one, other programs would take one split for the
    whole dataset, and offline `datasets` would give the newest copy whatever its revision.
    """
    import datasets

    key = sha256(repr(_parse(address).groups()).encode()).hexdigest()[:16]
    return Path(datasets.config.HF_DATASETS_CACHE, "judgebench", key)


def _chosen_split(address: str, splits: Sequence[str]) -> str:
    split = _parse(address)["split"]
    if not split and len(splits) == 1:
        return splits[0]
    if not split:
        raise InputError(f"{address} has several splits: add one of :{', :'.join(splits)}.")
    if split not in splits:
        raise InputError(f"{address}: there is no split {split!r}. {suggest(split, splits)}")
    return split


def _refuse_converted_text(dataset: Any, address: str) -> None:
    """`datasets` reads a JSON column of date-like strings as timestamps, and the text is gone."""
    for name in ("answer", "answers", "reference"):
        if str(getattr(dataset.features.get(name), "dtype", "")).startswith("timestamp"):
            raise InputError(
                f"{address}: the column {name!r} arrives as timestamps, not as the text that was "
                "written. Download the dataset's file and name that instead."
            )

"""The folders in which the user keeps copies of tasks' files."""

import os
from collections.abc import Sequence
from pathlib import Path

from judgebench.errors import InputError


def asset_folders(given: Sequence[str | Path]) -> list[Path]:
    """The folders named by `--assets` and by `JUDGEBENCH_ASSETS`."""
    named = [*given, *filter(None, os.environ.get("JUDGEBENCH_ASSETS", "").split(os.pathsep))]
    folders = [Path(name).expanduser() for name in named]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Check --assets and JUDGEBENCH_ASSETS.")
    return folders

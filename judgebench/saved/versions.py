"""The versions that go on record with results."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from judgebench import __version__

_LIBRARIES = ("openai", "datasets", "ctranslate2", "transformers", "numpy", "genai-prices")


def versions() -> dict[str, str]:
    return dict(_installed())


@cache
def _installed() -> dict[str, str]:
    found = {"judgebench": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found

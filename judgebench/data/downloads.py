"""Download one file, whole, from the web or the Hub. Failures that may pass are retried."""

import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import httpx2
import tenacity

_HUB_FILE = re.compile(
    r"hf://(?P<kind>dataset|space|model)s/(?P<repo>[^/]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<name>.+)"
)
_TRIES = 6
_LONGEST_WAIT = 120.0
_SERVER_ERRORS = (500, 502, 503, 504)


class _Temporary(Exception):
    """A failure that another try may not have."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def download(url: str, destination: Path, size: int | None, say: Callable[[str], None]) -> None:
    """Write the file to `destination`, or raise. `size` is the expected size, if it is known."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_Temporary),
        stop=tenacity.stop_after_attempt(_TRIES),
        wait=_wait,
        before_sleep=lambda state: say(
            f"That failed. Trying again in {state.upcoming_sleep:.0f} s"
        ),
        reraise=True,
    )
    try:
        retrying(_from_hub if url.startswith("hf://") else _from_web, url, destination, size)
    except _Temporary as error:
        raise OSError(f"{error} (tried {_TRIES} times)") from error


def _wait(state: Any) -> float:
    return max(float(state.outcome.exception().retry_after), tenacity.wait_exponential()(state))


def _from_web(url: str, destination: Path, size: int | None) -> None:
    # The openai SDK is built on httpx2, so certificates and proxies work as they do for the judge.
    # The checksum is of the file as it is stored, so nothing is compressed or decompressed.
    headers = {"accept-encoding": "identity"}
    try:
        with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as reply:
            _check_status(reply)
            with destination.open("wb") as file:
                file.writelines(reply.iter_raw())
    except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.ReadTimeout) as error:
        raise _Temporary(f"the download was cut off: {error}") from error
    # With neither header, a dropped connection looks like the end of the file.
    end_is_marked = "content-length" in reply.headers or "transfer-encoding" in reply.headers
    received = destination.stat().st_size
    if not end_is_marked and size is not None and received < size:
        raise _Temporary(f"the download was cut off after {received:,} of {size:,} bytes")


def _check_status(reply: httpx2.Response) -> None:
    problem = f"HTTP {reply.status_code} {reply.reason_phrase}"
    if reply.status_code in (408, 429, *_SERVER_ERRORS):
        if (wait := _seconds(reply.headers.get("retry-after", ""))) > _LONGEST_WAIT:
            raise OSError(f"{problem}. The server asks to wait {wait:,.0f} seconds.")
        raise _Temporary(problem, wait)
    if not reply.is_success:
        raise OSError(problem)


def _from_hub(url: str, destination: Path, size: int | None) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    parts = _HUB_FILE.fullmatch(url)
    if not parts:
        raise ValueError("write a Hub file as hf://datasets/OWNER/NAME[@REVISION]/PATH")
    repo, name, kind, revision = parts.group("repo", "name", "kind", "revision")
    try:
        cached = hf_hub_download(repo, name, repo_type=kind, revision=revision)
    except HfHubHTTPError as error:
        # The library retries rate limits and cut downloads, but not a server error on the content.
        if error.response.status_code in _SERVER_ERRORS:
            _check_status(error.response)
        raise
    shutil.copyfile(cached, destination)


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date."""
    with suppress(ValueError):
        return int(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0

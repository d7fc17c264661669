"""What the batch jobs of OpenAI and Anthropic have in common."""

import json
import re
from abc import abstractmethod
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from judgebench import BatchBackend, CallError, Reply, Request
from judgebench_plugins.backends.dialect import Dialect
from judgebench_plugins.backends.failures import Failure, holds_error
from judgebench_plugins.backends.hosted import HostedBackend

JOBS_TO_SEARCH = 100
QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token", re.I)
_FILE_NOT_READY = re.compile(r"'(pending|running)' state|completed import")


class HostedBatchBackend(HostedBackend, BatchBackend):
    most_requests: int
    most_bytes: int

    @abstractmethod
    def line(self, key: str, request: Request) -> bytes:
        """One request, as a job holds it."""

    @abstractmethod
    def outcome_in(self, row: Any, request: Request | None, used: Dialect) -> Reply | CallError:
        """From one line of a job's results."""

    def split_batch(self, requests: Mapping[str, Request]) -> Iterator[list[str]]:
        keys: list[str] = []
        total = 0
        for key, request in requests.items():
            size = len(self.line(key, request))
            if keys and (len(keys) == self.most_requests or total + size > self.most_bytes):
                yield keys
                keys, total = [], 0
            keys.append(key)
            total += size
        if keys:
            yield keys

    def outcomes(
        self, files: Iterable[bytes], requests: Mapping[str, Request], used: Dialect
    ) -> dict[str, Reply | CallError]:
        """From the files of a job that has ended. `used` is how its requests were adapted."""
        self.dialect.rejected |= used.rejected
        found = {}
        for line in (line for file in files for line in file.splitlines()):
            with suppress(ValueError, KeyError):  # a damaged line is as good as absent
                row = json.loads(line)
                key = row["custom_id"]
                found[key] = self.outcome_in(row, requests.get(key), used)
        return found

    def outcome(
        self, status: int, body: Any, request: Request | None, used: Dialect
    ) -> Reply | CallError:
        request = request or Request(())
        sent = used.adapted(request)
        if status != 200 or holds_error(body):
            body = Failure.read(status, body, {})
            if not body.used_up_limit:
                is_mended = self.dialect.learn(body, request, sent)
                error = self.classified(body)
                return CallError("retry", error.message) if is_mended else error
        try:
            return self.reply_in(body, request, sent)
        except CallError as error:
            return error

    def cancelled(self, is_cancelled: object) -> CallError | None:
        problem = "the job was cancelled. Running again submits what is left."
        return CallError("stop", problem) if is_cancelled else None

    async def call(self, request: Awaitable[Any], if_absent: Any = "fail") -> Any:
        try:
            async with self.time_limit():
                return await request
        except Exception as error:
            failure = self.failure_of(error, str(self.url))
        said = self.scrubbed(failure.message)
        if QUEUE_FULL.search(failure.signs):
            raise CallError("too_long", said)
        if failure.status == 400 and _FILE_NOT_READY.search(failure.signs):
            raise CallError("busy", said)
        if failure.status in (404, 405):
            raise CallError(if_absent, f"{self.url} lacks the Batch API, or this job ({said}).")
        raise self.classified(failure)

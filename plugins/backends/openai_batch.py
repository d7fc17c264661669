"""The OpenAI Batch API, on top of the chat backend."""

import json
import re
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from judgebench import BatchBackend, BatchJob, CallError, Reply, Request
from judgebench_plugins.backends.openai_bodies import holds_error, request_body
from judgebench_plugins.backends.openai_chat import ChatBackend
from judgebench_plugins.backends.openai_dialect import Dialect
from judgebench_plugins.backends.openai_errors import Failure

_ENDED = ("completed", "failed", "expired", "cancelled")
_JOBS_TO_SEARCH = 100
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token", re.I)
_FILE_NOT_READY = re.compile(r"'(pending|running)' state|completed import")


class OpenAIBackend(ChatBackend, BatchBackend):
    batch_route = "/v1/chat/completions"
    most_requests = 50_000
    most_bytes = 200_000_000

    def split_batch(self, requests: Mapping[str, Request]) -> Iterator[list[str]]:
        keys: list[str] = []
        total = 0
        for key, request in requests.items():
            size = len(self._line(key, request))
            if keys and (len(keys) == self.most_requests or total + size > self.most_bytes):
                yield keys
                keys, total = [], 0
            keys.append(key)
            total += size
        if keys:
            yield keys

    async def upload_batch(self, requests: Mapping[str, Request]) -> str:
        content = b"".join(self._line(key, request) for key, request in requests.items())
        file = ("judgebench.jsonl", content)
        return str((await self._call(self._client.files.create(file=file, purpose="batch"))).id)

    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        if maybe_started:
            jobs = await self._call(self._client.batches.list(limit=_JOBS_TO_SEARCH), "stop")
            if started := next((job for job in jobs.data if job.input_file_id == upload), None):
                return str(started.id)
        # The job remembers how its requests were adapted, for the run that collects it.
        metadata = {"judgebench_rejected": " ".join(sorted(self.dialect.rejected)) or "nothing"}
        creating = self._client.batches.create(
            input_file_id=upload,
            endpoint=self.batch_route,
            completion_window="24h",
            metadata=metadata,
        )
        return str((await self._call(creating)).id)

    async def check_batch(self, job: str, requests: Mapping[str, Request]) -> BatchJob:
        state = await self._call(self._client.batches.retrieve(job))
        if state.status not in _ENDED:
            return BatchJob(False, state.status)
        used = Dialect(set((state.metadata or {}).get("judgebench_rejected", "").split()))
        self.dialect.rejected |= used.rejected
        outcomes = {}
        for file in filter(None, (state.error_file_id, state.output_file_id)):
            for line in (await self._call(self._client.files.content(file))).content.splitlines():
                with suppress(ValueError, KeyError):  # a damaged line is as good as absent
                    row = json.loads(line)
                    key = row["custom_id"]
                    outcomes[key] = self._outcome(row, requests.get(key), used)
        return BatchJob(True, state.status, outcomes, self._job_error(state))

    @property
    def _client(self) -> Any:
        return self.servers[0].client

    def _line(self, key: str, request: Request) -> bytes:
        body = request_body(self.model, self.dialect.adapted(request))
        row = {"custom_id": key, "method": "POST", "url": self.batch_route, "body": body}
        return json.dumps(row).encode() + b"\n"

    def _outcome(self, row: Any, request: Request | None, used: Dialect) -> Reply | CallError:
        if not (response := row.get("response")):  # as for a request that the job never reached
            return CallError("retry", self.scrubbed(str((row.get("error") or {}).get("message"))))
        request = request or Request(())
        sent, status, body = used.adapted(request), response["status_code"], response.get("body")
        if status != 200 or holds_error(body):
            body = Failure.read(status, body or row.get("error"), {})
            if not body.used_up_limit:
                is_mended = self.dialect.learn(body, request, sent)
                error = self.classified(body)
                return CallError("retry", error.message) if is_mended else error
        try:
            return self.reply_in(body, request, sent)
        except CallError as error:
            return error

    def _job_error(self, state: Any) -> CallError | None:
        if state.status == "cancelled":
            return CallError("stop", "the job was cancelled. Running again submits what is left.")
        if state.status != "failed":
            return None
        errors = (state.errors and state.errors.data) or []
        reasons = "; ".join(dict.fromkeys(str(error.message) for error in errors[:5]))
        is_full = any(_QUEUE_FULL.search(f"{error.code} {error.message}") for error in errors)
        message = f"the job failed: {self.scrubbed(reasons) or 'no reason given'}"
        return CallError("too_long" if is_full else "stop", message)

    async def _call(self, request: Awaitable[Any], if_absent: Any = "fail") -> Any:
        try:
            async with self.time_limit():
                return await request
        except Exception as error:
            failure = self.failure_of(error, str(self.url))
        said = self.scrubbed(failure.message)
        if _QUEUE_FULL.search(failure.signs):
            raise CallError("too_long", said)
        if failure.status == 400 and _FILE_NOT_READY.search(failure.signs):
            raise CallError("busy", said)
        if failure.status in (404, 405):
            raise CallError(if_absent, f"{self.url} lacks the Batch API, or this job ({said}).")
        raise self.classified(failure)

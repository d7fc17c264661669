"""`openai/MODEL`, with OpenAI's Batch API."""

import json
from collections.abc import Mapping
from typing import Any

from judgebench import BatchJob, CallError, Reply, Request
from judgebench_plugins.backends.dialect import Dialect
from judgebench_plugins.backends.hosted_batch import JOBS_TO_SEARCH, QUEUE_FULL, HostedBatchBackend

_ENDED = ("completed", "failed", "expired", "cancelled")


class OpenAIBackend(HostedBatchBackend):
    batch_root = "/v1"
    most_requests = 50_000
    most_bytes = 200_000_000

    def line(self, key: str, request: Request) -> bytes:
        sent = self.dialect.adapted(request)
        body = self.api_of(sent).request_body(self.model, sent)
        row = {"custom_id": key, "method": "POST", "url": self._route, "body": body}
        return json.dumps(row).encode() + b"\n"

    async def upload_batch(self, requests: Mapping[str, Request]) -> str:
        content = b"".join(self.line(key, request) for key, request in requests.items())
        file = ("judgebench.jsonl", content)
        return str((await self.call(self._client.files.create(file=file, purpose="batch"))).id)

    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        if maybe_started:
            jobs = await self.call(self._client.batches.list(limit=JOBS_TO_SEARCH), "stop")
            if started := next((job for job in jobs.data if job.input_file_id == upload), None):
                return str(started.id)
        # The job remembers how its requests were adapted, for the run that collects it.
        metadata = {"judgebench_rejected": self.dialect.noted() or "nothing"}
        creating = self._client.batches.create(
            input_file_id=upload, endpoint=self._route, completion_window="24h", metadata=metadata
        )
        return str((await self.call(creating)).id)

    async def check_batch(self, job: str, requests: Mapping[str, Request]) -> BatchJob:
        state = await self.call(self._client.batches.retrieve(job))
        if state.status not in _ENDED:
            return BatchJob(False, state.status)
        used = Dialect(set((state.metadata or {}).get("judgebench_rejected", "").split()))
        names = filter(None, (state.error_file_id, state.output_file_id))
        files = [(await self.call(self._client.files.content(name))).content for name in names]
        return BatchJob(
            True, state.status, self.outcomes(files, requests, used), self._job_error(state)
        )

    @property
    def _client(self) -> Any:
        return self.servers[0].client

    @property
    def _route(self) -> str:
        return self.batch_root + self.api_of(self.dialect.adapted(Request(()))).route

    def outcome_in(self, row: Any, request: Request | None, used: Dialect) -> Reply | CallError:
        if not (response := row.get("response")):  # as for a request that the job never reached
            return CallError("retry", self.scrubbed(str((row.get("error") or {}).get("message"))))
        body = response.get("body") or row.get("error")
        return self.outcome(response["status_code"], body, request, used)

    def _job_error(self, state: Any) -> CallError | None:
        if state.status != "failed":
            return self.cancelled(state.status == "cancelled")
        errors = (state.errors and state.errors.data) or []
        reasons = "; ".join(dict.fromkeys(str(error.message) for error in errors[:5]))
        is_full = any(QUEUE_FULL.search(f"{error.code} {error.message}") for error in errors)
        message = f"the job failed: {self.scrubbed(reasons) or 'no reason given'}"
        return CallError("too_long" if is_full else "stop", message)

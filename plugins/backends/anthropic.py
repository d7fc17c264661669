"""Claude, through Anthropic's own SDK: `anthropic/MODEL`."""

import json
import re
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from judgebench import BatchJob, CallError, Reply, Request
from judgebench_plugins.backends import anthropic_bodies, clouds
from judgebench_plugins.backends.dialect import CLAUDE_MARK, Adapted, Dialect
from judgebench_plugins.backends.hosted import Api, GetKey, Server
from judgebench_plugins.backends.hosted_batch import JOBS_TO_SEARCH, HostedBatchBackend
from judgebench_plugins.backends.providers import Provider

_MESSAGES = Api("/v1/messages", anthropic_bodies.request_body, anthropic_bodies.read_reply)
_BATCHES = "/v1/messages/batches"
_LACKS = frozenset(("logprobs", "seed", "logit_bias", "frequency_penalty", "presence_penalty"))
_WITHOUT = " without "
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicBackend(HostedBatchBackend):
    sdk_name = "anthropic"
    provider = sdk_provider = Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        (".api.anthropic.com",),
        "ANTHROPIC_BASE_URL",
        names_an_api=True,
        sign_ins={"bedrock": "", "vertex": ""},
    )
    gives_probabilities = False
    most_requests = 100_000
    most_bytes = 250_000_000

    def __init__(
        self,
        model: str,
        base_url: str | list[str] | None = None,
        api_key_env: str | None = None,
        timeout: float = 600,
        cache_as: str | None = None,
        sign_in: str | None = None,
    ) -> None:
        super().__init__(model, base_url, api_key_env, timeout, cache_as, sign_in)
        self.dialect = _dialect("")
        self._uploads: dict[str, bytes] = {}

    def api_of(self, sent: Adapted) -> Api:
        return _MESSAGES

    def make_client(self, url: str, key: GetKey, settings: dict[str, Any]) -> Any:
        from anthropic import AsyncAnthropic

        root = re.sub(r"/v1(/messages)?$", "", url)  # the SDK adds that
        return AsyncAnthropic(base_url=root, api_key="none", open_telemetry=False, **settings)

    def make_cloud_client(self, cloud: str, settings: dict[str, Any]) -> Any:
        return clouds.anthropic_client(cloud, settings | {"open_telemetry": False})

    async def send(self, server: Server, method: str, route: str, **content: Any) -> Any:
        if not self.cloud:  # this SDK takes no function for its key
            server.client.api_key = await self.key_for(server)
        return await super().send(server, method, route, **content)

    def line(self, key: str, request: Request) -> bytes:
        body = anthropic_bodies.request_body(self.model, self.dialect.adapted(request))
        return json.dumps({"custom_id": key, "params": body}).encode()

    async def upload_batch(self, requests: Mapping[str, Request]) -> str:
        """Anthropic takes no uploads, so the id holds what is needed to find the job again."""
        newest = await self._jobs(1)
        upload = f"{len(requests)} {newest[0]['id'] if newest else '-'} {uuid4().hex}"
        lines = b",".join(self.line(key, request) for key, request in requests.items())
        self._uploads[upload] = b'{"requests": [%s]}' % lines
        return f"{upload}{self._changes()}"

    async def start_batch(self, upload: str, maybe_started: bool) -> str:
        upload, *changes = upload.partition(_WITHOUT)
        size, newest_before, _ = upload.split()
        for job in await self._jobs(JOBS_TO_SEARCH) if maybe_started else ():
            if job["id"] == newest_before:
                break
            if sum(job["request_counts"].values()) == int(size):
                return "".join((job["id"], *changes))
        if upload not in self._uploads:
            raise CallError("fail", "the job was never submitted. Run this again to submit it.")
        job = await self._json("post", _BATCHES, content=self._uploads[upload])
        del self._uploads[upload]
        return "".join((job["id"], *changes))

    async def check_batch(self, job: str, requests: Mapping[str, Request]) -> BatchJob:
        name, _, changes = job.partition(_WITHOUT)
        state = await self._json("get", f"{_BATCHES}/{name}")
        if state["processing_status"] != "ended":
            return BatchJob(False, state["processing_status"])
        results = await self.call(self.send(self.servers[0], "get", f"{_BATCHES}/{name}/results"))
        outcomes = self.outcomes([results.content], requests, _dialect(changes))
        return BatchJob(True, "ended", outcomes, self.cancelled(state.get("cancel_initiated_at")))

    def _changes(self) -> str:
        """A job has no metadata, so its name says how its requests were adapted."""
        return f"{_WITHOUT}{self.dialect.noted()}" if self.dialect.rejected else ""

    def outcome_in(self, row: Any, request: Request | None, used: Dialect) -> Reply | CallError:
        result = row["result"]
        if result["type"] == "succeeded":
            return self.outcome(200, result["message"], request, used)
        if result["type"] != "errored":
            return CallError("retry", f"the request was {result['type']}")
        status = _STATUSES.get(result["error"]["error"]["type"], 500)
        return self.outcome(status, result["error"], request, used)

    async def _jobs(self, most: int) -> Any:
        """The newest first."""
        if self.cloud:
            raise CallError("stop", f"sign_in={self.cloud} has no batch jobs. Drop --batch.")
        return (await self._json("get", f"{_BATCHES}?limit={most}", "stop"))["data"]

    async def _json(self, method: str, route: str, if_absent: str = "fail", **content: Any) -> Any:
        sending = self.send(self.servers[0], method, route, **content)
        return (await self.call(sending, if_absent)).json()


def _dialect(rejected: str) -> Dialect:
    return Dialect(set(rejected.split()), lacks=_LACKS, mark=CLAUDE_MARK)

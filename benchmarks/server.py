"""A chat completions server on loopback, for measuring clients. It prints its port.

The path sets its behaviour: /LATENCY_MS/LIMITER/RATE/ERROR_PERCENT/v1. GET /stats reports on the
calls since the last such request.
"""

import asyncio
import json
import random
import socket
from collections import deque
from time import monotonic

from aiohttp import web

REVIEW = "The answer covers the main points, and its one example is apt. " * 9 + "\nRating: [[7]]"
BODY = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "judge",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": REVIEW},
                "finish_reason": "stop",
            }
        ],
        "usage": {"prompt_tokens": 400, "completion_tokens": 130, "total_tokens": 530},
    }
).encode()


class Meter:
    def __init__(self) -> None:
        self.served = self.refused = self.failed = 0
        self.first = self.last = 0.0
        self.chance = random.Random(0)
        self._accepted: deque[float] = deque()
        self._tokens: float | None = None
        self._filled_at = 0.0

    def allows(self, limiter: str, rate: int, now: float) -> bool:
        if limiter == "none":
            return True
        if limiter == "bucket":  # holds a second's worth, and starts full
            tokens = rate if self._tokens is None else self._tokens + (now - self._filled_at) * rate
            self._tokens, self._filled_at = min(rate, tokens), now
            allowed = self._tokens >= 1
            self._tokens -= allowed
            return allowed
        start = now - 1 if limiter == "sliding" else int(now)
        while self._accepted and self._accepted[0] < start:
            self._accepted.popleft()
        if len(self._accepted) >= rate:
            return False
        self._accepted.append(now)
        return True


async def complete(request: web.Request) -> web.Response:
    await request.read()
    meter, settings, now = request.app[METERS][0], request.match_info, monotonic()
    meter.first = meter.first or now
    if not meter.allows(settings["limiter"], int(settings["rate"]), now):
        meter.refused += 1
        error = {"error": {"message": "Rate limit reached", "code": "rate_limit_exceeded"}}
        return web.json_response(error, status=429, headers={"retry-after": "1"})
    if meter.chance.random() < int(settings["errors"]) / 100:
        meter.failed += 1
        return web.json_response({"error": {"message": "Internal error"}}, status=500)
    if latency := int(settings["latency"]):
        await asyncio.sleep(latency / 1000)
    meter.served, meter.last = meter.served + 1, monotonic()
    return web.Response(body=BODY, content_type="application/json")


async def stats(request: web.Request) -> web.Response:
    meter, request.app[METERS][0] = request.app[METERS][0], Meter()
    counts = {"served": meter.served, "refused": meter.refused, "failed": meter.failed}
    return web.json_response({**counts, "seconds": meter.last - meter.first})


METERS = web.AppKey("meters", list[Meter])

if __name__ == "__main__":
    app = web.Application()
    app[METERS] = [Meter()]
    app.router.add_post("/{latency}/{limiter}/{rate}/{errors}/v1/chat/completions", complete)
    app.router.add_get("/stats", stats)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)

"""A judge that says what it is told to."""

from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from judgebench.hooks.backend import Backend
from judgebench.records.messages import Reply, Request

Script = str | Reply | Callable[[Request], str | Reply]


class ScriptedJudge(Backend):
    """Pass it as `judge=` or `model=` to `judgebench.run`. `requests` keeps what it was asked.

    The script is a fixed reply, or a function of the request, which may raise `CallError`.
    """

    free = takes_response_format = True

    def __init__(self, script: Script, name: str = "scripted") -> None:
        self.name = name
        self.identity = f"{name} {uuid4()}"  # so that no other script's replies are in the cache
        self.requests: list[Request] = []
        self._script = script

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        said = self._script(request) if callable(self._script) else self._script
        return Reply(said) if isinstance(said, str) else replace(said)

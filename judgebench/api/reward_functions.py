"""What `Grader.reward` and `areward` are. A plain method could not have its task's name."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from judgebench.runner.rewards import Scores

T = TypeVar("T")


class _Named(Generic[T]):
    def __init__(
        self, name: str, method: Callable[[Sequence[Any], Sequence[Any], Mapping[str, Any]], T]
    ) -> None:
        self.__name__ = name  # trainers label their metrics with it
        self._method = method


class Reward(_Named[Scores]):
    def __call__(
        self, /, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> Scores:
        return self._method(prompts, completions, columns)


class AsyncReward(_Named[Awaitable[Scores]]):
    async def __call__(
        self, /, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> Scores:
        return await self._method(prompts, completions, columns)

    # With these, `inspect` takes it for a coroutine function, so that trainers know to await it.
    __code__, __defaults__, __kwdefaults__ = __call__.__code__, None, None

    @property
    def __wrapped__(self) -> Callable[..., Awaitable[Scores]]:
        return self.__call__

"""A local model on transformers: `hf/OWNER/NAME` or `hf/PATH`."""

import asyncio
import gc
import traceback
from collections.abc import Sequence
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from judgebench import Backend, CallError, InputError, Reply, Request

_Waiting = tuple[Request, "asyncio.Future[Reply | CallError]"]


class Answerer(Protocol):
    def answer(self, requests: Sequence[Request]) -> list[Reply | CallError]: ...


class TransformersBackend(Backend):
    """Gathers the calls that wait at any moment into batches."""

    free = True
    _kind = "hf"

    def __init__(
        self,
        model: str,
        revision: str = "main",
        device: str = "auto",
        dtype: str = "auto",
        batch_size: int = 8,
        seed: int = 0,
    ) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                f'{self._kind}/ needs torch and transformers. In the checkout: pip install ".[hf]"'
            )
        if batch_size < 1:
            raise InputError("batch_size must be at least 1.")
        self.identity = (
            f"{self._kind} {model}@{revision}{_weights_stamp(model)} {dtype} seed {seed}"
        )
        self.most_in_flight = 2 * batch_size
        self._settings, self._seed = (model, revision, device, dtype), seed
        self._batch_size = batch_size
        self._waiting: list[_Waiting] = []
        self._turn = asyncio.Lock()
        self._model: Answerer

    def prepare(self) -> None:
        try:
            self._model = self._load()
        except Exception as error:
            name = f"{self._kind}/{self._settings[0]}"
            raise InputError(f"cannot load {name}: {_reason(error)}") from error

    def unload(self) -> None:
        if vars(self).pop("_model", None):
            import torch

            gc.collect()
            torch.cuda.empty_cache()

    async def complete(self, request: Request) -> Reply:
        mine: _Waiting = (request, asyncio.get_running_loop().create_future())
        self._waiting.append(mine)
        await asyncio.sleep(0.005)  # lets the calls that are on their way join the batch
        while not mine[1].done():
            async with self._turn:
                if not mine[1].done():
                    await self._run(self._next_batch())
        if isinstance(outcome := mine[1].result(), CallError):
            raise outcome
        return outcome

    def _load(self) -> Answerer:
        from judgebench_plugins.backends.hf_model import LocalModel

        return LocalModel(*self._settings, self._seed)

    def _next_batch(self) -> list[_Waiting]:
        def kind(request: Request) -> object:
            return request.params, request.labels, any(m.images for m in request.messages)

        first = kind(self._waiting[0][0])
        batch = [pair for pair in self._waiting if kind(pair[0]) == first][: self._batch_size]
        self._waiting = [
            pair for pair in self._waiting if all(pair is not taken for taken in batch)
        ]
        return batch

    async def _run(self, batch: list[_Waiting]) -> None:
        try:
            outcomes = await asyncio.to_thread(
                self._model.answer, [request for request, _ in batch]
            )
        except Exception as error:
            outcomes = [CallError("stop", f"{type(error).__name__}: {error}")] * len(batch)
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            future.set_result(outcome)


def _reason(error: Exception) -> str:
    # transformers imports torchvision for every model, and hides why that import failed.
    if "operator torchvision::" in "".join(traceback.format_exception(error)):
        return (
            "the installed torchvision does not go with this torch. Reinstall both: pip install "
            "--upgrade torch torchvision. For text alone, this will do: pip uninstall torchvision"
        )
    return str(error).strip()


def _weights_stamp(model: str) -> str:
    """Training writes new weights to the same folder, and they must not get the old replies."""
    files = sorted(path for path in Path(model).expanduser().glob("*") if path.is_file())
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return f" {sha256(repr(facts).encode()).hexdigest()[:16]}" if facts else ""

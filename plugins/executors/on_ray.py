"""Make the calls on Ray actors, each with a backend of its own. The cache stays with the driver."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from judgebench import Backend, CallError, Executor, InputError, Reply, Request

_CONNECTING = threading.Lock()


@dataclass
class RayExecutor(Executor):
    """`cpus` and `gpus` are for each worker.

    With no `address` and no RAY_ADDRESS, it starts a cluster on this machine for the run.
    """

    workers: int = 2
    cpus: float = 1
    gpus: float = 0
    address: str | None = None

    def __post_init__(self) -> None:
        if not find_spec("ray"):
            raise InputError('--executor ray needs Ray. In the checkout: pip install ".[ray]"')
        if self.workers < 1:
            raise InputError("workers must be at least 1.")

    def place(self, backend: Backend, rebuild: Callable[[], Backend]) -> Backend:
        return _OnActors(backend, rebuild, self)


class _Worker:
    def __init__(self, rebuild: Callable[[], Backend]) -> None:
        self._rebuild = rebuild
        self._ready: asyncio.Future[Backend] | None = None

    async def complete(self, request: Request | None) -> Reply | Exception | None:
        """With no request, it only gets ready. Errors are returned, or Ray would wrap them."""
        self._ready = self._ready or asyncio.ensure_future(asyncio.to_thread(self._prepared))
        try:
            backend = await self._ready
            return await backend.complete(request) if request else None
        except Exception as error:
            return error

    def _prepared(self) -> Backend:
        backend = self._rebuild()
        backend.prepare()
        return backend


class _OnActors(Backend):
    def __init__(
        self, local: Backend, rebuild: Callable[[], Backend], settings: RayExecutor
    ) -> None:
        for fact in Backend.__annotations__:
            setattr(self, fact, getattr(local, fact))
        self.most_in_flight = local.most_in_flight and local.most_in_flight * settings.workers
        self._rebuild = rebuild
        self._settings = settings
        self._in_flight: dict[Any, int] = {}
        """By worker, for those that are ready."""
        self._starting: dict[Any, Any] = {}
        """Each other worker, by the call that ends when it is ready."""
        self._connected = False

    def prepare(self) -> None:
        settings = self._settings
        with _CONNECTING:  # the judges of a jury get ready side by side
            self._connected = _connect(settings.address or os.environ.get("RAY_ADDRESS"))
        import ray

        for resource, each in (("CPU", settings.cpus), ("GPU", settings.gpus)):
            if each and each > ray.cluster_resources().get(resource, 0):
                raise InputError(f"the Ray cluster has too few {resource}s for even one worker.")
        # Ray would hold calls for ever while a restart waits for room, so we replace lost workers.
        self._actor = ray.remote(_Worker).options(
            num_cpus=settings.cpus, num_gpus=settings.gpus, max_restarts=0, max_task_retries=0
        )
        for _ in range(settings.workers):
            self._start_worker()
        for _ in range(settings.workers + 1):
            lost = self._admit_workers(timeout=None)
            if self._in_flight:
                return
        raise InputError(f"no Ray worker could start. Does each node have judgebench?\n{lost}")

    async def complete(self, request: Request) -> Reply:
        import ray

        self._admit_workers(timeout=0)
        if not (in_flight := self._in_flight):
            raise CallError("busy", "every Ray worker was lost, and no new one is ready yet")
        worker = min(in_flight, key=in_flight.__getitem__)
        in_flight[worker] = in_flight.pop(worker) + 1  # to the back, so that equals take turns
        try:
            outcome: Reply | Exception = await worker.complete.remote(request)
        except ray.exceptions.RayError as error:
            if in_flight.pop(worker, None) is not None:
                ray.kill(worker)
                self._start_worker()
            problem = f"a Ray worker was lost: {type(error).__name__}"
            raise CallError("retry", problem, maybe_billed=True) from error
        finally:
            if worker in in_flight:
                in_flight[worker] -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def close(self) -> None:
        workers = [*self._in_flight, *self._starting.values()]
        if not workers and not self._connected:
            return
        import ray

        for worker in workers if ray.is_initialized() else ():
            ray.kill(worker)
        if self._connected:  # a local cluster would die with this run's threads anyway
            ray.shutdown()

    def _start_worker(self) -> None:
        worker = self._actor.remote(self._rebuild)
        self._starting[worker.complete.remote(None)] = worker

    def _admit_workers(self, timeout: float | None) -> Exception | None:
        """A worker gets calls only once it is ready. Returns the error if one was lost instead."""
        import ray

        for call in ray.wait(list(self._starting), timeout=timeout)[0] if self._starting else ():
            try:
                problem = ray.get(call)
            except ray.exceptions.RayError as error:
                del self._starting[call]
                self._start_worker()
                return error  # type: ignore[no-any-return]
            if problem:
                raise problem
            self._in_flight[self._starting.pop(call)] = 0
        return None


def _connect(address: str | None) -> bool:
    """Returns False if the program was connected already."""
    if not address:
        # Despite its name, this keeps Ray on loopback on Linux too. It is read at import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    from unittest.mock import patch

    import ray

    if ray.is_initialized():
        return False
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address:
            ray.init(address, **quiet)
        else:
            # Even with the dashboard and usage statistics off, Ray starts a process for them that
            # queries the cloud providers' metadata addresses. No setting stops it; we need neither.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
    except ConnectionError as error:
        raise InputError(f"cannot connect to Ray at {address}: {error}") from error
    return True

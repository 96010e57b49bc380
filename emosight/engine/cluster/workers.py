"""A scheduler's workers, as the client sees them: each is kept busy with one share of the work.

Tasks are pinned, and a dead worker's share is handed out again here. Left to dask, two tasks can land on one
worker's threads, and a loosely pinned task waits for ever once the last worker has died.
"""

import asyncio
import logging
import pickle
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from emosight.core.errors import EmosightError
from emosight.engine.cluster import worker
from emosight.engine.cluster.copying import NoCopy, send_folder

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
MOST_DEATHS = 4
_LOOK_AGAIN_SECONDS = 1

Share = list[int]
Request = tuple[worker.Wanted, Callable[..., Any], tuple[Any, ...]]


class _Task(NamedTuple):
    share: Share
    wanted: worker.Wanted
    answer: Future[Any]


class Workers:
    def __init__(self, given: Any) -> None:
        self.client: Any = given if isinstance(given, Client) else _connect(given)
        if not self.connected:
            raise EmosightError("The dask client is closed.")
        self._address = self.client.scheduler.address

    @property
    def connected(self) -> bool:
        return self.client.status == "running"

    def present(self) -> dict[str, bool]:
        """By address, whether each takes work. While none does, this waits: a job can queue for hours."""
        with self._explained():
            if not any((found := self._survey()).values()):
                log.warning("Waiting for a worker: the scheduler at %s has none running.", self._address)
            while not any(found.values()):
                time.sleep(_LOOK_AGAIN_SECONDS)
                found = self._survey()
        return found

    def spread(
        self, shares: Iterable[Share], request: Callable[[Share], Request]
    ) -> Iterator[tuple[Share, Any]]:
        """Yield each share with its answer. Shares are cut smaller where a worker would otherwise have none."""
        waiting, deaths, copied = deque(shares), Counter[int](), set[str]()
        busy: dict[str, _Task] = {}
        with self._explained():
            try:
                while waiting or busy:
                    known = self._survey() if busy else self.present()
                    idle = [address for address, ready in known.items() if ready and address not in busy]
                    for address, share in _hand_out(waiting, idle):
                        busy[address] = self._submit(share, request(share), address)
                    wait([task.answer for task in busy.values()], _LOOK_AGAIN_SECONDS, FIRST_COMPLETED)
                    lacking = set()
                    for address in [a for a, task in busy.items() if task.answer.done() or a not in known]:
                        share, wanted, answer = busy.pop(address)
                        failure = None if (gone := answer.cancel()) else answer.exception()
                        if gone or isinstance(failure, KilledWorker):
                            _count_death(deaths, share, address)
                        elif isinstance(failure, NoCopy):
                            lacking.add(address)
                        else:
                            yield share, answer.result()
                            continue
                        waiting.appendleft(share)
                    if lacking:
                        send_folder(self.client, wanted.name, wanted.commit, lacking, copied)
            finally:
                for task in busy.values():
                    task.answer.cancel()

    def unload(self, commit: str) -> None:
        if self.connected:
            with suppress(OSError):
                self.client.run(worker.unload, commit, on_error="ignore")

    def _survey(self) -> dict[str, bool]:
        if not self.connected:
            raise CommClosedError
        known = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        return {address: state["status"] == "running" for address, state in known.items()}

    def _submit(self, share: Share, request: Request, address: str) -> _Task:
        with warnings.catch_warnings():
            # dask advises scattering, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"emosight-{uuid4().hex}"
            task = self.client.submit(worker.serve, pickle.dumps(request), key=key, workers=[address])
        # Fetched in the background, as a worker can also die between finishing and delivering.
        return _Task(
            share, request[0], asyncio.run_coroutine_threadsafe(_fetch(task), self.client.loop.asyncio_loop)
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (CancelledError, ClosedClientError, OSError) as error:
            if self.connected and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise EmosightError(f"Lost the connection to the dask scheduler at {self._address}.") from error


def _connect(given: Any) -> Client:
    if not (isinstance(given, str) and given.strip()) and not hasattr(given, "scheduler_address"):
        raise EmosightError(f"client is a dask Client or a scheduler's address, not {given!r:.60}.")
    try:
        return Client(given, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EmosightError(f"Cannot reach a dask scheduler at {given}: {error}.") from error


async def _fetch(task: Any) -> Any:
    try:
        return await task
    finally:
        task.release()


def _hand_out(waiting: deque[Share], idle: list[str]) -> list[tuple[str, Share]]:
    if 0 < len(waiting) < len(idle):
        pieces = np.array_split(np.concatenate(list(waiting)), len(idle))
        waiting.clear()
        waiting.extend(piece.tolist() for piece in pieces if len(piece))
    return [(address, waiting.popleft()) for address in idle[: len(waiting)]]


def _count_death(deaths: Counter[int], share: Share, address: str) -> None:
    deaths.update(share)
    if max(deaths.values()) == MOST_DEATHS:
        raise EmosightError(
            f"{MOST_DEATHS} workers in turn died on the same batch, which usually means that they lack memory. "
            f"The last was {address}: see its log."
        )

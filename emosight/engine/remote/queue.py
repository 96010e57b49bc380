"""Follow jobs through a shared queue, and tell a long wait from a job that the server has lost."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from nnsight.schema.response import Status

from emosight.core.errors import EmosightError
from emosight.engine.remote.client import Client
from emosight.engine.remote.deployment import Deployment
from emosight.engine.remote.faults import Lost, fault_in

# Seconds without a change of state.
UNKNOWN_DEADLINE = 30
FIRST_MARKER = 60
RUNNING_DEADLINE = 3600  # For a server that states no limit of its own.
QUEUE_DEADLINE = 12 * 3600


@dataclass
class Job:
    id: str
    order: int = 0
    """Its place among this run's submissions. Those of an earlier run come before all."""
    status: Status | None = None
    description: str = ""
    changed: float = field(default_factory=lambda: monotonic())

    @property
    def summary(self) -> str:
        if self.status is Status.QUEUED and (place := re.search(r"position (\d+)", self.description)):
            return f"queued at position {place[1]}"
        return self.status.value.lower() if self.status else "sent"


class Queue:
    """Our jobs in one model's queue.

    A restart drops the queue but leaves each job's last state on record, so a lost job looks queued for ever.
    The queue is first in, first out, though: a job is lost once a later one has finished ahead of it. When
    nothing moves for a while, an empty job is sent as such a marker.
    """

    def __init__(
        self,
        client: Client,
        send: Callable[[bytes], str],
        deployment: Callable[[], Deployment],
        empty: Callable[[], bytes],
    ) -> None:
        self._client, self._send, self._deployment, self._empty = client, send, deployment, empty
        self._submitted = self._finished = 0
        self._marker: Job | None = None
        self._moved, self._patience = monotonic(), FIRST_MARKER

    @property
    def pause(self) -> float:
        """Seconds until the next poll: the longer nothing has moved, the longer."""
        return min(0.1 + (monotonic() - self._moved) / 20, 10)

    def submit(self, payload: bytes) -> Job:
        self._submitted += 1
        return Job(self._send(payload), self._submitted)

    def result(self, job: Job) -> dict[str, Any] | None:
        """What the job saved, or None while it is on its way."""
        state = self._client.poll(job.id)
        if state is None:
            if monotonic() - job.changed > UNKNOWN_DEADLINE:
                raise Lost("the server has no record of it")
            return None
        if (state.status, state.description) != (job.status, job.description):
            job.status, job.description = state.status, state.description
            job.changed = self._moved = monotonic()
        if state.status is Status.ERROR:
            raise fault_in(state.description)
        if state.status is not Status.COMPLETED:
            self._require_alive(job)
            return None
        self._finished = max(self._finished, job.order)
        if (saved := self._client.download(str(state.data))) is None:
            raise Lost("its result has expired")
        return saved

    def sound(self) -> None:
        """Look after the marker. Each one waits twice as long as the last, so a long queue gets few."""
        if (
            self._marker
            and (state := self._client.poll(self._marker.id))
            and state.status is Status.COMPLETED
        ):
            self._finished = max(self._finished, self._marker.order)
            self._marker, self._moved = None, monotonic()
        elif monotonic() - self._moved > self._patience:
            self._marker, self._moved = self.submit(self._empty()), monotonic()
            self._patience *= 2

    def _require_alive(self, job: Job) -> None:
        waited = monotonic() - job.changed
        if job.order < self._finished:
            if job.status not in (Status.DISPATCHED, Status.RUNNING):
                raise Lost("the server dropped its queue")
            # With several replicas, a later job can finish first.
            deployment = self._deployment()
            if deployment.replicas == 1 or waited > (deployment.time_limit or RUNNING_DEADLINE):
                raise Lost("the server stopped while running it")
        if waited > QUEUE_DEADLINE:
            raise EmosightError(
                f"A request has been {job.summary} on NDIF for {QUEUE_DEADLINE // 3600} hours. "
                "Run again to wait longer: stored work is kept."
            )

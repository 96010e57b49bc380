"""Keeps a few requests in flight until every row of a piece of work has its result."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from emosight.core.errors import EmosightError
from emosight.engine.remote.faults import Fault, Lost, OutOfMemory, TooLong
from emosight.engine.remote.journal import Journal
from emosight.engine.remote.payloads import Payloads, results_of
from emosight.engine.remote.queue import Job, Queue
from emosight.engine.remote.sizing import Sizing
from emosight.engine.work import Results

IN_FLIGHT = 3
ATTEMPTS = 3


@dataclass
class Flight:
    job: Job
    places: dict[int, int]
    """Where each of its rows lies in its results."""
    passes: list[list[int]] | None = None
    """None if an earlier run sent it."""


class Dispatch:
    def __init__(self, sizing: Sizing, payloads: Payloads, queue: Queue, journal: Journal) -> None:
        self._work, self._sizing = sizing.work, sizing
        self._payloads, self._queue, self._journal = payloads, queue, journal
        self._flights = [Flight(Job(job), places) for job, places in journal.jobs()]
        sent = {row for flight in self._flights for row in flight.places}
        self._waiting = deque(sizing.requests([row for row in self._work.order() if row not in sent]))
        self._losses: Counter[int] = Counter()

    def run(self, bar: Any) -> Iterator[tuple[list[int], Results]]:
        while self._waiting or self._flights:
            while self._waiting and len(self._flights) < IN_FLIGHT:
                self._send(self._waiting.popleft())
            for flight in list(self._flights):
                yield from self._collect(flight)
            if self._flights:
                self._queue.sound()
                bar.set_postfix_str(f"NDIF: {', '.join(f.job.summary for f in self._flights)}", refresh=False)
                bar.update(0)
                time.sleep(self._queue.pause)
        bar.set_postfix_str("", refresh=False)

    def _send(self, rows: list[int]) -> None:
        passes = self._sizing.passes(rows)
        try:
            job = self._queue.submit(self._payloads.of([self._work.take(batch) for batch in passes]))
        except TooLong as fault:
            self._recover(rows, passes, fault)
        else:
            self._journal.record(job.id, rows)
            self._flights.append(Flight(job, {row: place for place, row in enumerate(rows)}, passes))

    def _collect(self, flight: Flight) -> Iterator[tuple[list[int], Results]]:
        rows, places = list(flight.places), list(flight.places.values())
        try:
            saved = self._queue.result(flight.job)
        except Fault as fault:
            self._retire(flight)
            self._recover(rows, flight.passes, fault)
            return
        if saved is not None:
            yield rows, {name: values[places] for name, values in results_of(self._work, saved).items()}
            self._retire(flight)  # Only now has the caller stored them.

    def _retire(self, flight: Flight) -> None:
        self._flights.remove(flight)
        self._journal.forget(flight.job.id)

    def _recover(self, rows: list[int], passes: list[list[int]] | None, fault: Fault) -> None:
        """Put the rows back in line. What befell an earlier run's request is not held against them."""
        if passes and (reason := self._adapt(rows, passes, fault)):
            raise EmosightError(reason) from None
        self._waiting = deque(part for line in (rows, *self._waiting) for part in self._sizing.requests(line))

    def _adapt(self, rows: list[int], passes: list[list[int]], fault: Fault) -> str | None:
        """Prepare for another try, or say why there will be none."""
        if isinstance(fault, OutOfMemory | TooLong):
            shrunk = (
                self._sizing.narrow(passes) if isinstance(fault, OutOfMemory) else self._sizing.shorten(rows)
            )
            return None if shrunk else f"Even a single text is too much for NDIF: {fault}"
        if not isinstance(fault, Lost):
            return f"A request failed on NDIF: {fault}"
        self._losses.update(rows)
        losses = max(self._losses[row] for row in rows)
        if losses == ATTEMPTS:
            return f"NDIF lost a request {ATTEMPTS} times ({fault}). Run again later: stored work is kept."
        time.sleep(4 ** (losses - 1))
        return None

"""A dask scheduler on loopback, and worker processes that say what they do."""

import asyncio
import os
import signal
from pathlib import Path

import forked
from distributed import LocalCluster, Worker

from emosight.engine.checkpoint import Checkpoint
from emosight.engine.local import LocalBackend

BATCH_ROWS = 8
HIDDEN = "only-on-the-client"
"""Workers look for a folder of this name under the name `what-workers-see`."""


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.log = folder / "log"
        self.log.touch()

    def __enter__(self):
        quiet = dict(dashboard_address="127.0.0.1:0", scheduler_kwargs=dict(dashboard=False))
        self.scheduler = LocalCluster(n_workers=0, host="127.0.0.1", **quiet)
        self.address = self.scheduler.scheduler_address
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.join()
        self.scheduler.close()

    def add_worker(self, dies_in_batch=None):
        self.processes.append(forked.start(_work, self.address, self.folder, dies_in_batch))
        return self.processes[-1]

    def pids(self, event):
        """One for each time that a worker did this: "load" or "batch"."""
        return sorted(int(line.split()[1]) for line in self.log.read_text().splitlines() if event in line)


def _work(address, folder, dies_in_batch):
    def note(event):
        with Path(folder, "log").open("a") as log:
            print(event, os.getpid(), file=log)

    def weights(self, real=Checkpoint.weights, **placement):
        note("load")
        return real(self, **placement)

    def run_batch(self, work, real=LocalBackend._run_batch, batches=[]):  # noqa: B006
        batches.append(work)
        if len(batches) == dies_in_batch:
            os.kill(os.getpid(), signal.SIGKILL)
        note("batch")
        return real(self, work)

    def find(name, settings, real=Checkpoint.find):
        return real(name.replace(HIDDEN, "what-workers-see"), settings)

    async def serve():
        place = dict(
            host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0", local_directory=folder
        )
        async with Worker(address, nthreads=2, memory_limit=0, silence_logs=40, **place) as worker:
            await worker.finished()

    Checkpoint.weights, Checkpoint.find, LocalBackend._run_batch = weights, find, run_batch
    LocalBackend.batches = lambda _, work: [
        slice(i, i + BATCH_ROWS) for i in range(0, len(work.rows), BATCH_ROWS)
    ]
    asyncio.run(serve())

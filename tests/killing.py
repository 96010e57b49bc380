"""Runs the long steps in processes of their own, kills them, and counts the work that is then done twice."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import forked
import psutil
import tiny
import xarray as xr

import emosight as es
from emosight.core import stored_rows
from emosight.engine.local import LocalBackend
from emosight.scoring.scorer import Scorer
from emosight.study.judging import measurements

BATCH_ROWS = 8
PROMPTS = ["Hi.", "I sat at my desk.", "Rain again.", "It was late."]
GRID = dict(layers=[0, 2], alphas=[0.3, 0.6], max_new_tokens=4, temperature=0.9)
STEPS = ("extract", "sweep", "score", "run")


def lengths(texts):
    return [len(text) / (len(text) + 10) for text in texts]


LENGTH = Scorer("length", lengths, version="1")


def in_small_batches(set_attribute, note):
    """Make every batch 8 texts, and call `note` with the size of each as it starts."""

    def run_batch(self, work, real=LocalBackend._run_batch):
        note(len(work.rows))
        return real(self, work)

    def rate(self, texts, real=Scorer.__call__):
        note(len(texts))
        return real(self, texts)

    def batches(self, work):
        return [slice(start, start + BATCH_ROWS) for start in range(0, len(work.rows), BATCH_ROWS)]

    set_attribute(LocalBackend, "_run_batch", run_batch)
    set_attribute(LocalBackend, "batches", batches)
    set_attribute(Scorer, "__call__", rate)
    set_attribute(measurements, "SCORED_AT_ONCE", BATCH_ROWS)
    set_attribute(stored_rows, "SECONDS_BETWEEN_SAVES", -1)


class Trial:
    """One step, and its result without interruption. `run` needs a recipe."""

    def __init__(self, step, folder, recipe=None):
        self.step, self.folder, self.recipe, self.model = step, Path(folder), recipe, tiny.folder()
        self.folder.mkdir(parents=True, exist_ok=True)
        if step == "score":
            es.sweep(es.load(self.model), tiny.directions(), PROMPTS, **GRID, out=self.folder / "input.nc")
        self.cpu_seconds = self._finish(self.folder / "whole")
        self.tries = 0

    def kill_and_resume(self, random, how=signal.SIGKILL):
        """Returns how many texts were done twice, and the share of the work that had begun by the kill."""
        while True:
            self.tries += 1
            folder = self.folder / f"killed-{self.tries}"
            if self._kill(folder, random.uniform(0, self.cpu_seconds), random.uniform(0, 0.01), how):
                break
        before, whole = _batches(folder), sum(_batches(self.folder / "whole"))
        for file in (folder / "out").rglob("*.nc"):
            es.read(file)  # whole or absent
        self._finish(folder)
        self._assert_equal(folder / "out", self.folder / "whole" / "out")
        redone = sum(_batches(folder)) - whole
        assert 0 <= redone <= sum(before[-1:]), f"{redone} texts were done twice, after batches of {before}"
        return redone, sum(before) / whole

    def _start(self, folder):
        (folder / "out").mkdir(parents=True, exist_ok=True)
        (folder / "log").touch()
        ours, theirs = forked.Pipe()
        process = forked.start(_child, self.step, self.model, self.recipe, folder, theirs)
        theirs.close()
        return process, ours, ours.recv()

    def _finish(self, folder):
        process, pipe, began = self._start(folder)
        process.join(600)
        assert process.exitcode == 0
        return pipe.recv() - began

    def _kill(self, folder, cpu_seconds, delay, how):
        """By the process's own clock, so that a busy machine does not move the moment. False if too late."""
        process, pipe, began = self._start(folder)
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(process.pid)
            while process.is_alive() and sum(child.cpu_times()[:2]) < began + cpu_seconds:
                time.sleep(0.005)
            time.sleep(delay)
            child.send_signal(how)
        process.join(120)
        assert process.exitcode is not None, "the step hangs after the signal"
        try:
            return not pipe.recv()
        except EOFError:
            return True

    @staticmethod
    def _assert_equal(found, expected):
        def files(folder):
            return sorted(path.relative_to(folder) for path in folder.rglob("*"))

        assert files(found) == files(expected)
        for file in expected.rglob("*.nc"):
            resumed, whole = es.read(found / file.relative_to(expected)), es.read(file)
            xr.testing.assert_identical(resumed, whole)


def _batches(folder):
    return [int(size) for size in (folder / "log").read_text().split()]


def _child(step, folder_of_model, recipe, folder, pipe):
    log = os.open(folder / "log", os.O_WRONLY | os.O_APPEND)
    in_small_batches(setattr, lambda size: os.write(log, b"%d\n" % size))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model, out = es.load(folder_of_model, dtype="float32"), folder / "out" / f"{step}.nc"
    if step != "run":
        model.backend.load()
    with suppress(KeyboardInterrupt):
        pipe.send(time.process_time())
        if step == "extract":
            es.extract(model, es.read_stimuli()[::3], out=out)
        elif step == "sweep":
            es.sweep(model, tiny.directions(), PROMPTS, **GRID, out=out)
        elif step == "score":
            es.score(es.read(folder.parent / "input.nc"), scorers=[LENGTH], model=model, out=out)
        else:
            es.run(recipe, model=folder_of_model, dtype="float32", out=folder / "out")
        pipe.send(time.process_time())

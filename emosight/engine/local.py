"""Runs work on this machine, in batches sized to its memory."""

import gc
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnsight import NNsight
from torch.nn.attention import SDPBackend, sdpa_kernel

from emosight.core.errors import EmosightError
from emosight.core.settings.engine import LoadSettings
from emosight.engine import batching, general, hardware, heap
from emosight.engine.architecture import Architecture
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.fast import attention, block, loop, norms, products
from emosight.engine.work import Forward, Generate, Likelihood, Results, Work

GIB = 2**30
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which stops to plan for each new shape. Here, nearly every block of a pass has its own."""


class LocalBackend:
    def __init__(self, checkpoint: Checkpoint, architecture: Architecture, settings: LoadSettings) -> None:
        self.checkpoint, self.architecture = checkpoint, architecture
        self.devices = hardware.choose_devices(settings.device)
        self.dtype: torch.dtype = (
            getattr(torch, settings.dtype)
            if settings.dtype
            else hardware.choose_dtype(self.devices, checkpoint.config.dtype, architecture.parameters)
        )
        self._on_cpu = self.devices[0].type == "cpu"
        self._weight_bytes = architecture.parameters * self.dtype.itemsize
        self._memory = sum(map(hardware.total_memory, self.devices))
        self._packs = (
            self._on_cpu
            and architecture.packable
            and products.can_pack(self.dtype)
            and 2 * self._weight_bytes < 0.5 * self._memory
        )
        self._model: Any = None
        self._heap: object = None

    @property
    def provenance(self) -> dict[str, str]:
        return {"dtype": str(self.dtype).removeprefix("torch."), "backend": "local"}

    def check(self) -> None:
        if self._weight_bytes > self._memory:
            raise EmosightError(
                f"{self.checkpoint.name} needs {self._weight_bytes / GIB:.1f} GiB in {self.provenance['dtype']}, "
                f"but {self.devices[0]} has {self._memory / GIB:.1f} GiB. Try device 'auto', or remote."
            )

    def estimate(self, work: Work) -> tuple[int, int]:
        """Bytes of memory at most, and requests."""
        room = min(self._room(self._memory - self._weight_bytes), self._row_bytes(work).sum())
        return int(self._weight_bytes * (1 + self._packs) + room), 0

    def unload(self) -> None:
        self._model = self._heap = None
        gc.collect()
        torch.cuda.empty_cache()

    def run(self, work: Work, journal: Path | None, bar: Any) -> Iterator[tuple[list[int], Results]]:
        self.load()
        order = work.order()
        waiting = deque(order[span] for span in self.batches(work.take(order)))
        most_rows = len(order)
        while waiting:
            batch = waiting.popleft()
            results = self._attempt(work.take(batch)) if len(batch) <= most_rows else None
            if results is not None:
                yield batch, results
            elif len(batch) == 1:
                raise EmosightError(f"{self.devices[0]} ran out of memory on a single text.")
            else:
                half = (len(batch) + 1) // 2
                most_rows = min(most_rows, len(batch) - 1)
                waiting.extendleft([batch[half:], batch[:half]])

    def batches(self, work: Work) -> list[slice]:
        """Of rows that are in order."""
        lengths = [len(row.tokens) for row in work.rows]
        if not isinstance(work, Generate):
            if self.architecture.packable:
                return list(batching.by_new_tokens(work.rows, self._pass_tokens(work)))
            return list(batching.by_padded_size(lengths, self._pass_tokens(work)))
        room = self._room(min(map(hardware.free_memory, self.devices)) * len(self.devices))
        # A CPU is saturated by a few hundred rows, and a batch is what a crash can lose.
        most_rows = min(max(24_576 // work.steps, 128), 512) if self._on_cpu else 4096
        costs = np.maximum(self._row_bytes(work), room / most_rows)
        if self.architecture.packable:
            return batching.evenly(costs, room)
        # `generate` reads all its prompts in one pass, and copies the cache as it grows.
        limit = room / 2 / (costs / (np.array(lengths) + work.steps)).min()
        padded = [length + work.steps for length in lengths]
        return list(batching.by_padded_size(padded, limit, not self.architecture.paddable))

    def _attempt(self, work: Work) -> Results | None:
        """The results, or None if memory ran out."""
        try:
            with sdpa_kernel(_ATTENTION):
                return self._run_batch(work)
        except (RuntimeError, MemoryError) as error:
            if not hardware.is_out_of_memory(error):
                raise
        gc.collect()
        torch.cuda.empty_cache()
        return None

    def _run_batch(self, work: Work) -> Results:
        model, architecture = self._model, self.architecture
        if isinstance(work, Generate):
            with torch.inference_mode():
                if architecture.packable:
                    return loop.generate(model, architecture, work, self._pass_tokens(work))
                with general.freeing():
                    traced = general.trace_generation(model, *general.prepare_generation(architecture, work))
            return general.generation_results(work, traced)
        assert isinstance(work, Forward)
        with torch.inference_mode(not work.gradients):
            if architecture.packable:
                found = loop.forward(model, architecture, work)
            else:
                found = general.trace_forward(model, work.body, *general.prepare_forward(architecture, work))
        return {name: values.numpy() for name, values in found.items()}

    def load(self) -> None:
        if self._model is not None:
            return
        self.check()
        options: dict[str, Any] = {"dtype": self.dtype}
        if not self._on_cpu:
            options["device_map"] = "balanced" if self.devices[1:] else self.devices[0]
        if self.architecture.packable:
            options["attn_implementation"] = attention.NAME
        elif self.architecture.soft_capped:
            options["attn_implementation"] = "eager"
        with torch.inference_mode(False):
            module = self.checkpoint.weights(**options)
        if self._on_cpu:
            self._heap = heap.reserve(2 * GIB + self._packs * self._weight_bytes)
        if self._packs:
            products.pack_products(module)
            block.fuse_blocks(module, self.architecture.blocks)
        elif self.architecture.packable and all(map(hardware.runs_triton, self.devices)):
            norms.fuse_norms(module)
        self._model = NNsight(module)

    def _room(self, free: int) -> float:
        """Bytes for a batch's cache."""
        return max(min(0.5 * free, 1.5 * GIB) if self._on_cpu else 0.85 * free, 1)

    def _row_bytes(self, work: Work) -> np.ndarray:
        steps = work.steps if isinstance(work, Generate) else 0
        slots = np.array([len(row.tokens) + steps for row in work.rows])
        sampled = isinstance(work, Generate) and work.temperature is not None
        logit_bytes = self.architecture.vocabulary * (self.dtype.itemsize + 24 * sampled)
        return slots * self.architecture.cached_values * self.dtype.itemsize + logit_bytes

    def _pass_tokens(self, work: Work) -> int:
        """Tokens in one pass over whole texts: enough to fill the matrix kernels, few enough to stay in cache."""
        tokens = 2048 if self._on_cpu else 16_384
        if isinstance(work, Forward) and work.gradients:
            return tokens // 4 if self._on_cpu else tokens // 8
        if isinstance(work, Generate):
            return 3 * tokens  # most of a sweep's tokens fork off late, and skip the blocks before
        return tokens // 2 if isinstance(work, Likelihood) else tokens

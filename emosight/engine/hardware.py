"""Chooses device and precision, and says how much memory there is."""

import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from emosight.core.errors import EmosightError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def choose_devices(asked: str | None) -> list[torch.device]:
    gpus = [torch.device("cuda", i) for i in range(torch.cuda.device_count())]
    present = [*gpus, *[torch.device("mps")] * torch.backends.mps.is_available(), torch.device("cpu")]
    if asked in (None, "auto"):
        return gpus if asked and gpus else present[:1]
    for device in present:
        if asked in (str(device), device.type):
            return [device]
    raise EmosightError(
        f"There is no device {asked!r} here. Choose from: {', '.join(map(str, present))}, auto."
    )


def choose_dtype(devices: list[torch.device], stored: torch.dtype | None, parameters: int) -> torch.dtype:
    """Half precision is safe only of the kind that the weights were stored in, and fast only where it is native."""
    if stored in (torch.bfloat16, torch.float16) and _is_native(devices[0], stored):
        return stored
    # By total memory, not free memory, so that a run resumes in the precision it began in.
    if 4 * parameters < 0.7 * sum(map(total_memory, devices)):
        return torch.float32
    return torch.float16 if stored == torch.float16 else torch.bfloat16


def _is_native(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type == "cpu":
        return dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    return dtype == torch.float16 or device.type == "mps" or torch.cuda.get_device_capability(device)[0] >= 8


@cache
def runs_triton(device: torch.device) -> bool:
    """Triton comes with PyTorch's CUDA builds on Linux, and needs a C compiler."""
    recent = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return recent and bool(find_spec("triton") and shutil.which("gcc"))


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**63)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    if device.type == "mps":
        return total_memory(device) - torch.mps.current_allocated_memory()
    return min(psutil.virtual_memory().available, total_memory(device) - psutil.Process().memory_info().rss)


def is_out_of_memory(error: BaseException) -> bool:
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        word in str(error) for word in words
    )

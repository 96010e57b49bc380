"""Keeps freed memory for the next tensor. Fresh pages can cost a CPU more than the arithmetic done in them."""

import numpy as np

_BLOCK = 30 * 2**20
"""glibc maps anything over 32 MiB by itself, outside its heap."""


def reserve(size: int) -> object:
    """Leave a gap of `size` bytes in the heap, which lasts as long as the returned object.

    glibc gives back only the top of its heap, so the gap below that object serves tensors of any size again and
    again. NumPy marks it for huge pages. It is address space, and takes memory only where it is used.
    """
    np.empty(_BLOCK + 2**20, np.uint8)  # freeing this moves smaller blocks into the heap
    blocks = [np.empty(_BLOCK, np.uint8) for _ in range(size // _BLOCK + 1)]
    return max(blocks, key=lambda block: block.ctypes.data)

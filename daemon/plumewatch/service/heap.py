"""Makes glibc give back the memory that a backlog or a model swap has finished with."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def keep_large_blocks_apart() -> None:
    """Left alone, glibc raises this limit to the largest block yet freed, and the heap frays."""
    if _IS_GLIBC:
        _libc.mallopt(_MMAP_THRESHOLD, 1 << 20)
        _libc.mallopt(_TRIM_THRESHOLD, 16 << 20)  # between trims, a batch reuses the last one's


def trim() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)

"""Keeping freed memory for the next step.

glibc hands what a step has freed back to the system, and the next step then takes a page fault for every 4 kB of it.
Keeping it leaves the peak as it is.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _libc:
        _libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        _libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # where glibc's own would rise to, had the other not been set


def return_freed_memory() -> None:
    if _libc:
        _libc.malloc_trim(0)

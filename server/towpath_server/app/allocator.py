"""Makes glibc's allocator give large buffers back to the system."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGE_BYTES = 2**20
"""Above the size of a socket's read buffer, which is made too often for a system call each time."""


def return_large_buffers() -> None:
    """By default, once a large buffer is freed, later ones of its size come from heaps that each thread then keeps."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(M_TRIM_THRESHOLD, 4 * LARGE_BYTES)

"""Memory that a large file needed goes back to the system."""

import subprocess
import sys

PROGRAM = """
import psutil
from towpath_server.app.allocator import return_large_buffers

return_large_buffers()
before = psutil.Process().memory_info().rss
buffer = b"x" * 20_000_000
del buffer
large, small = zip(*[(b"x" * (5_000_000 + number), b"x" * (100_000 + number)) for number in range(20)])
del large
print((psutil.Process().memory_info().rss - before) // 10**6)
"""


def test_large_buffers_are_given_back_while_small_ones_between_them_are_kept():
    kept_megabytes = int(subprocess.check_output([sys.executable, "-c", PROGRAM]))
    assert kept_megabytes < 20

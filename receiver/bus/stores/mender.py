"""Cuts a killed writer's unfinished last line off a text log.

SIGKILL can end a write between two pages, and pandas refuses a file that ends so. No code of the
writer runs after that signal, so this file runs beside it as a small process of its own.
"""

import fcntl
import mmap
import os
import sys

if __name__ == "__main__":
    log = sys.stdin.fileno()
    # Granted when the writer has died. One that closes its log ends this process first.
    fcntl.flock(log, fcntl.LOCK_EX)
    if size := os.fstat(log).st_size:
        with mmap.mmap(log, 0, access=mmap.ACCESS_READ) as content:
            whole = content.rfind(b"\n") + 1
        if 0 < whole < size:
            os.ftruncate(log, whole)

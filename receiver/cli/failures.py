"""Words the failures of the machine, which can arise in any library and at any time."""

import errno

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# How the loader, the threading module and libzmq say that they got no memory.
_NO_MEMORY = ("failed to map segment", "cannot allocate memory", "can't start new thread")


def machine_failure(error: BaseException | None) -> str | None:
    """The cause and the remedy, or None for what may be a fault of the program."""
    if error is None:
        return None
    if isinstance(error, MemoryError) or any(words in str(error).lower() for words in _NO_MEMORY):
        return "out of memory; free some, or lower --channels, --branches, --snapshots or --jobs"
    if isinstance(error, OSError) and error.errno in _FULL:
        what = error.filename or "the output or the cache of kernels"
        return f"cannot write {what}: {error.strerror}; free some space"
    if isinstance(error, RuntimeError) and "no locator available" in str(error):
        return "there is no folder for compiled kernels; set NUMBA_CACHE_DIR to a writable one"
    # A library that fails to load raises an error of its own.
    return machine_failure(error.__cause__ or error.__context__)

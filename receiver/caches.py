"""Gives a user without a home, such as a service's, a folder for compiled kernels and fonts."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def _can_make(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)


def _private_folder() -> str:
    """It outlasts the run, so that the next start need not compile."""
    import atexit
    import shutil
    import tempfile

    folder = Path(tempfile.gettempdir(), f"mabcss-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    # numba runs what it finds there, so nobody else may have made the folder or write to it.
    found = folder.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
        return str(folder)
    scratch = tempfile.mkdtemp(prefix="mabcss-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return scratch


def provide_cache_folder() -> None:
    """Changes nothing where the user's own cache folder can be written."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if sys.platform == "win32" or (usual.is_absolute() and _can_make(usual)):
        return
    # With no folder at all, the commands that need no kernels still work.
    with suppress(OSError):
        # systemd sets this for a unit with CacheDirectory=.
        folder = os.environ.get("CACHE_DIRECTORY", "").partition(":")[0] or _private_folder()
        os.environ["XDG_CACHE_HOME"] = folder
        os.environ.setdefault("MPLCONFIGDIR", folder)
        if sys.platform == "darwin":
            os.environ.setdefault("NUMBA_CACHE_DIR", folder)

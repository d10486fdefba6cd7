"""Shares the compiling of a first run with a second core."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event

from receiver.own_python import start_python

# Importing a module compiles its kernels into the cache. A run needs these last, and in the
# opposite order, so the two processes meet in the middle.
_MODULES = (
    "receiver.emissions.tracker, receiver.loop.pipeline, policy.forecast.grants, policy.policies"
)
_FOR_SAMPLES = "receiver.emissions.extent, "


class _FirstCompilation(event.Listener):
    def __init__(self, modules: str, resources: ExitStack) -> None:
        self._modules, self._resources = modules, resources

    def on_start(self, _: Any) -> None:
        if self._modules:
            helper = start_python(f"import {self._modules}", stdin=subprocess.DEVNULL)
            self._resources.enter_context(helper)
            self._resources.callback(helper.kill)
            self._modules = ""

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def compiling_beside(cores: int | None, has_iq: bool) -> Iterator[None]:
    """It starts nothing while every kernel comes from the cache."""
    modules = (_FOR_SAMPLES * has_iq + _MODULES) * ((cores or 1) > 1)
    with ExitStack() as resources:
        listener = _FirstCompilation(modules, resources)
        with event.install_listener("numba:compile", listener):
            yield

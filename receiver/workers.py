"""Spreads seeded tasks over cores or a Dask cluster, and shows the progress."""

import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.progress import track

from receiver.errors import InputError, RunError

_Result = TypeVar("_Result")
_CONNECT_S = 10


@dataclass(frozen=True, slots=True)
class Workers:
    jobs: int | None = None
    dask_address: str | None = None

    def run(self, title: str, tasks: Sequence[Callable[[], _Result]]) -> list[_Result]:
        """The tasks' results, in order. Each task must bring its own seed."""
        with self.results(title, tasks) as results:
            return list(results)

    @contextmanager
    def results(
        self, title: str, tasks: Sequence[Callable[[], _Result]]
    ) -> Iterator[Iterable[_Result]]:
        """The same, one by one as they are ready."""
        with ExitStack() as stack:
            if self.dask_address is not None:
                stack.enter_context(_connect(self.dask_address))
                stack.enter_context(parallel_config(backend="dask"))
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, _interrupt))
            parallel = Parallel(self.jobs or -1, return_as="generator")
            try:
                results = stack.enter_context(closing(parallel(delayed(task)() for task in tasks)))
                shown = track(results, title, len(tasks), console=Console(stderr=True))
                yield stack.enter_context(closing(cast(Generator[_Result, None, None], shown)))
            except TimeoutError:
                raise RunError("the Dask cluster has no workers; start some") from None
            except BrokenExecutor:
                raise RunError(
                    "a worker died, perhaps for lack of memory; try fewer --jobs"
                ) from None


def _interrupt(_number: int, _frame: object) -> None:
    """joblib stops its workers on an exception; a plain kill would leave them computing."""
    sys.exit("mabcss: interrupted")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--dask needs the dask extra; install it with pip install '.[dask]'"
        ) from None
    try:
        return Client(address, timeout=_CONNECT_S)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"no Dask scheduler answers at {address} ({cause}); check --dask"
        ) from None

"""Loads a class that the user names, and reports its failures in one line."""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from receiver.errors import InputError, ReceiverError, RunError
from receiver.settings.sensing import policy_name


class OwnCode:
    """The value of `option`: a class, or its name as module:Class."""

    def __init__(self, option: str, kind: str | Callable[..., Any]) -> None:
        self._kind = kind
        self.label = f"{option} {policy_name(kind)}"

    @contextmanager
    def starting(self, *arguments: object) -> Iterator[Any]:
        """Gives an instance. A failure, within the block too, is bad input."""
        with _blamed(InputError, f"cannot start {self.label}"):
            yield (_load(self._kind) if isinstance(self._kind, str) else self._kind)(*arguments)

    def running(self) -> AbstractContextManager[None]:
        """A failure within the block ends the run."""
        return _blamed(RunError, f"{self.label} failed")


def _load(name: str) -> Any:
    module_name, class_name = name.split(":")
    # An installed command does not look in the working directory, as `python` would.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module = importlib.import_module(module_name)
    if not hasattr(module, class_name):
        raise ImportError(f"{module.__file__} has no {class_name}")
    return getattr(module, class_name)


@contextmanager
def _blamed(kind: type[ReceiverError], what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        names_its_place = isinstance(error, ImportError | SyntaxError)
        where = "" if names_its_place else f" at {place.filename}:{place.lineno}"
        text = " ".join(str(error).split())
        raise kind(f"{what}: {type(error).__name__}{where}: {text}") from error

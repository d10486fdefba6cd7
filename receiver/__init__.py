"""mabcss, a cognitive receiver. `Receiver` runs it, and iterates over its decisions."""

from typing import TYPE_CHECKING

from receiver.bus.messages import Decision, Emission, Event, Gap, Health, Occupancy, Run, Summary
from receiver.caches import provide_cache_folder
from receiver.errors import InputError, ReceiverError, RunError
from receiver.settings import Settings
from receiver.status import Status

if TYPE_CHECKING:
    from receiver.bus.subscriber import Subscriber
    from receiver.loop.run import Receiver

__all__ = [
    "Decision",
    "Emission",
    "Event",
    "Gap",
    "Health",
    "InputError",
    "Occupancy",
    "Receiver",
    "ReceiverError",
    "Run",
    "RunError",
    "Settings",
    "Status",
    "Subscriber",
    "Summary",
]

# numba looks for its cache as each kernel is defined.
provide_cache_folder()


def __getattr__(name: str) -> object:
    # Loading numba takes a second, which `--help` and `listen` should not pay.
    if name == "Receiver":
        from receiver.loop.run import Receiver

        return Receiver
    if name == "Subscriber":
        from receiver.bus.subscriber import Subscriber

        return Subscriber
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

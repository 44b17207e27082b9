"""Settings for the whole process. They belong to the command alone: the library leaves its host as it is."""

import gc
import os
import sys
import threading
from contextlib import suppress

_START_UP = 0.5
_OPEN_FILES = 10_240
# Events are freed by their reference counts, so frequent collections would only walk the history.
_ALLOCATIONS_PER_COLLECTION = 20_000


def tune_the_collector() -> None:
    """What start-up makes lives for ever, so the collector stays off until it can be told to skip that."""
    gc.disable()
    timer = threading.Timer(_START_UP, _start_collecting)
    timer.daemon = True
    timer.start()


def allow_many_sockets() -> None:
    """A session holds up to four, and the usual soft limit is 1,024 files, or even 256."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard)
            )


def prepare_streams() -> None:
    """A daemon may start us with these closed, and a terminal may lack a character."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name) or open(os.devnull, mode)  # noqa: PTH123, SIM115
        setattr(sys, name, stream)
        if mode == "w":
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]


def _start_collecting() -> None:
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.enable()

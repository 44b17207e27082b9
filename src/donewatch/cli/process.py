"""Settings for the whole process. They belong to the command alone: the library leaves its host as it is."""

import gc
import threading

_START_UP = 0.5
# Events are freed by their reference counts, so frequent collections would only walk the history.
_ALLOCATIONS_PER_COLLECTION = 20_000


def tune_the_collector() -> None:
    """What start-up makes lives for ever, so the collector stays off until it can be told to skip that."""
    gc.disable()
    timer = threading.Timer(_START_UP, _start_collecting)
    timer.daemon = True
    timer.start()


def _start_collecting() -> None:
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.enable()

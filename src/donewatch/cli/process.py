"""Settings for the whole process. They belong to the command alone: the library leaves its host as it is."""

import gc
import sys

# These import much that we never use: httpx alone brings its own command line, with rich and pygments.
# Making every import lazy is not safe, so it is only theirs.
_IMPORT_LAZILY = frozenset({"httpx", "pydantic_core", "click", "anyio", "asyncio", "urllib", "http", "email"})
_EAGER_MODULES = frozenset({"asyncio", "httpx"})


def tune_for_a_short_life() -> None:
    # Events are freed by their counts, so frequent collections would only walk the history.
    gc.set_threshold(50_000, 20, 100)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

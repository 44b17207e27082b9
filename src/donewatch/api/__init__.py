"""Talking to the service: requests, retries, the read budget and the lossless feed."""

import sys
from importlib import import_module
from types import ModuleType


def _import_httpx_without_its_command() -> None:
    """httpx imports its own command line, with rich and pygments: a quarter of our start-up.

    While it loads it is shown a stand-in, so `httpx.main` still works, and loads all that when called.
    """
    stand_in = ModuleType("httpx._main")
    vars(stand_in)["main"] = lambda *args, **kwargs: import_module("httpx._main").main(*args, **kwargs)
    sys.modules["httpx._main"] = stand_in
    try:
        import_module("httpx")
    finally:
        del sys.modules["httpx._main"]


if "httpx" not in sys.modules:
    _import_httpx_without_its_command()

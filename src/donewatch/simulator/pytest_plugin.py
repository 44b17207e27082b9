"""The `simulator` fixture. Pytest loads this on every start, so it imports the rest only on use."""

from collections.abc import Iterator

import pytest


@pytest.fixture
def simulator(monkeypatch: pytest.MonkeyPatch) -> Iterator[object]:
    """A running `donewatch.testing.Simulator`, with ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY set for it."""
    # A lazy import would not do: pytest looks at every global of a plugin, and that resolves it.
    from donewatch.simulator.service.simulator import Simulator

    with Simulator() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield running

"""The `simulator` fixture. Pytest loads this on every start, so it imports the rest only on use."""

from collections.abc import Iterator

import pytest

lazy from donewatch import testing


@pytest.fixture
def simulator(monkeypatch: pytest.MonkeyPatch) -> Iterator["testing.Simulator"]:  # noqa: UP037
    """A running simulator, with ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY pointing at it."""
    # The annotation is quoted because pytest would evaluate it, and so import the server.
    with testing.Simulator() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield running

import os

import pytest

from donewatch.clock import Clock
from donewatch.testing import Simulator


@pytest.fixture(autouse=True)
def _never_the_real_service(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")


@pytest.fixture
def service(monkeypatch):
    """A simulator on a fast clock. `service.access` gives the library the same clock."""
    clock = Clock(speed=25)
    with Simulator(clock=clock, api_key="sk-ant-test-0123456789abcdefghij") as simulator:
        for name, value in simulator.env.items():
            monkeypatch.setenv(name, value)
        simulator.access = {"clock": clock, "max_reads_per_minute": 100_000}
        yield simulator

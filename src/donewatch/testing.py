"""Test your own code against a simulated service, with no key: write a `Story`, play it in a `Simulator`."""

from donewatch.simulator.story.children import Run, Thread
from donewatch.simulator.story.story import Story
lazy from donewatch.simulator.service.faults import Fault
lazy from donewatch.simulator.service.gateway import LoggedRequest
lazy from donewatch.simulator.service.reactions import Behaviour
lazy from donewatch.simulator.service.session import LiveSession
lazy from donewatch.simulator.service.simulator import Simulator

__all__ = ["Behaviour", "Fault", "LiveSession", "LoggedRequest", "Run", "Simulator", "Story", "Thread"]

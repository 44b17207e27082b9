"""What the tests of the library and the command share."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

from donewatch.testing import Story

ROOT = Path(__file__).parent.parent
RECORDINGS = ROOT / "recordings"
DONEWATCH = [sys.executable, "-m", "donewatch"]


def recording_index():
    """File name, verdict and warnings, from the table in the recordings' README."""
    rows = re.findall(r"^\| `(\S+)` \|.*\| `(\w+)` \|(.*)\|$", (RECORDINGS / "README.md").read_text(), re.M)
    return [(name, state, set(re.findall(r"\w+", warnings))) for name, state, warnings in rows]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def finished(reply="All done.", **settings):
    story = Story(**settings)
    story.user("Do the work.")
    story.tool("bash", {"command": "make"})
    story.say(reply)
    story.end_turn()
    return story


def working(**settings):
    story = Story(**settings)
    story.user("Do the work.")
    story.think()
    return story


def with_open_run(**settings):
    story = working(**settings)
    run = story.start_run("Audit", ["Review"])
    run.phase("Review")
    thread = run.thread("Review item 1.")
    story.say("The run has started.")
    story.end_turn()
    return story, run, thread


def in_background(function, *args, **kwargs):
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def asked(simulator, route):
    return [request for request in list(simulator.requests) if request.route == route]


def until_attached(simulator):
    until(lambda: any(request.bytes_sent for request in asked(simulator, "events")))


def sent(session):
    return [event["type"] for event in session.received]


def kinds(items):
    return {item.kind for item in items}


def start(*arguments, **how):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*DONEWATCH, *map(str, arguments)], encoding="utf-8", **(pipes | how))


def finish(process, stdin=None):
    stdout, stderr = process.communicate(stdin, timeout=90)
    assert "Traceback" not in (stderr or "")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def command(*arguments, stdin=None, **how):
    return finish(start(*arguments, **how, **({} if stdin is None else {"stdin": subprocess.PIPE})), stdin)

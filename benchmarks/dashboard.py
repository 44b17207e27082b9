"""Measures `donewatch watch` as a whole process on a pseudo-terminal. It reads /proc, so it needs Linux.

python benchmarks/dashboard.py [--quick]
"""

import multiprocessing
import os
import pty
import random
import select
import statistics
import subprocess
import sys
import termios
import time
from itertools import count
from pathlib import Path

from processes import DONEWATCH

from donewatch.testing import Simulator, Story

EVENTS_A_SECOND = 2000
SIZE = (40, 120)
_THREADS_IN_A_WAVE, _WAVES_IN_A_RUN = 50, 20
_LOADED = b"Done when"


def write_story(threads, live_seconds):
    """Ten events for each thread, in runs of 1,000, and then more of the same to arrive live."""
    story = Story(budget_usd=5000)
    story.user("Review everything.")
    waves = threads // _THREADS_IN_A_WAVE
    live_waves = live_seconds * EVENTS_A_SECOND // (10 * _THREADS_IN_A_WAVE)
    run, loaded = None, 0
    for wave in range(waves + live_waves + 1):
        if wave == waves:
            loaded = len(story.events)
        if wave % _WAVES_IN_A_RUN == 0:
            if run:
                run.end()
            run = story.start_run(f"Batch {wave // _WAVES_IN_A_RUN}", ["Review"])
            run.phase("Review")
        started = [run.thread(f"Review item {number}.") for number in range(_THREADS_IN_A_WAVE)]
        for number in range(73):
            story.tool("bash", {"command": f"pytest tests/test_{number}.py"}, "The quick brown fox. " * 9)
            if number % 8 == 0:
                story.say(f"Wave **{wave}** has reached step {number}.")
        story.spend(0.5)
        for number, thread in enumerate(started):
            thread.finish("Reviewed.") if number else thread.fail()
    return story, loaded


def serve(pipe, threads, live_seconds):
    """In a process of its own, so that the simulator holds up neither the dashboard nor the stopwatch."""
    with Simulator() as simulator:
        stories = write_story(threads // 10, 0), write_story(threads, live_seconds)
        small, large = (simulator.add(story, played=loaded) for story, loaded in stories)
        pipe.send((simulator.env, small.id, large.id, stories[1][1]))
        pipe.recv()
        # The dashboard is not idle until it has read why threads failed.
        reads = None
        while reads != (reads := len(simulator.requests)):
            time.sleep(2)
        pipe.send("quiet")
        pipe.recv()
        started, before = time.monotonic(), large.remaining
        for tick in count(1):
            large.play(EVENTS_A_SECOND // 50)
            if pipe.poll(max(0, started + tick / 50 - time.monotonic())):
                break
        pipe.recv()
        pipe.send((before - large.remaining) / (time.monotonic() - started))
        pipe.recv()


class Terminal:
    def __init__(self, env, session_id):
        self._screen, child_end = pty.openpty()
        termios.tcsetwinsize(child_end, SIZE)
        self.started = time.monotonic()
        self._process = subprocess.Popen(
            [DONEWATCH, "watch", session_id],
            env=os.environ | env | {"TERM": "xterm-256color", "PYTHONDONTWRITEBYTECODE": ""},
            stdin=child_end,
            stdout=child_end,
            stderr=child_end,
            start_new_session=True,
        )
        os.close(child_end)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._screen)

    def until(self, text):
        """The time at which the text is written to the screen."""
        written, deadline = b"", time.monotonic() + 60
        while text not in written:
            if not select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError(f"the dashboard never showed {text!r}")
            written = written[-len(text) :] + os.read(self._screen, 2**16)
        return time.monotonic()

    def rest(self, seconds):
        deadline = time.monotonic() + seconds
        while select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
            os.read(self._screen, 2**16)

    def press(self, key, answer):
        pressed = time.monotonic()
        os.write(self._screen, key)
        return self.until(answer) - pressed

    def cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def keys_and_answers():
    """A tour of the views. Each key comes with text that only its answer puts on the screen."""
    yield b"2", b" 2 Threads "
    yield b"3", b" 3 Events "
    for _ in range(2):
        yield b"k", b"paused"
        yield b"G", b"following"
    yield b"4", b" 4 Timeline "
    for position in range(2, 6):
        yield b"j", b"m%d of " % position
    yield b"g", b"m1 of "
    yield b"5", b" 5 Cost "
    yield b"6", b" 6 Messages "
    yield b"1", b" 1 Overview "


def time_keys(terminal, seconds):
    latencies, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        for key, answer in keys_and_answers():
            # Uneven pauses keep the keys from falling into step with the repaints.
            terminal.rest(random.uniform(0.03, 0.12))
            latencies.append(terminal.press(key, answer))
    return latencies


def measure(quick: bool = False) -> list[tuple[str, str, str]]:
    threads, seconds = (1000, 3) if quick else (10_000, 15)
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    server = context.Process(target=serve, args=(far_end, threads, seconds + 6), daemon=True)
    server.start()
    far_end.close()
    try:
        env, small_id, large_id, events = pipe.recv()
        # The first start writes the bytecode, so the second counts.
        for _ in range(2):
            with Terminal(env, small_id) as terminal:
                small = terminal.until(_LOADED) - terminal.started
        with Terminal(env, large_id) as terminal:
            first_paint = terminal.until(b"loading") - terminal.started
            large = terminal.until(_LOADED) - terminal.started
            pipe.send("wait")
            while not pipe.poll():
                terminal.rest(0.2)
            pipe.recv()
            before = terminal.cpu_seconds()
            terminal.rest(seconds)
            idle = (terminal.cpu_seconds() - before) / seconds
            pipe.send("play")
            latencies = time_keys(terminal, seconds)
            pipe.send("stop")
            rate, megabytes = pipe.recv(), terminal.peak_megabytes()
    finally:
        server.kill()
    load = f"{events:,} events and {threads:,} threads loaded, {rate:,.0f} events a second arriving"
    median, p95 = (statistics.quantiles(latencies, n=20)[index] * 1000 for index in (9, 18))
    return [
        (f"Dashboard: a key, 95th percentile; {load}", f"{p95:.0f} ms (median {median:.0f} ms)", "50 ms"),
        ("Dashboard: peak memory under that load", f"{megabytes:.0f} MB", "200 MB"),
        ("Dashboard: first paint", f"{first_paint:.2f} s", "1 s"),
        ("Dashboard: idle, with that history loaded", f"{idle:.1%} of a core", "2%"),
        (
            "Dashboard: start to verdict, a tenth of that history and all of it",
            f"{small:.2f} s, {large:.2f} s ({large / small:.1f}x)",
            "11x",
        ),
    ]


if __name__ == "__main__":
    for row in measure(quick="--quick" in sys.argv):
        print("{}: {} (goal {})".format(*row))

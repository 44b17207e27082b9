"""The speed table: `python benchmarks/run.py`. Name some groups to run only those.

Every client is a whole process, and the simulator runs in this one. Each figure is the median of its
rounds, in which donewatch and the SDK loop take turns. A run whose verdict or event count is wrong
stops the benchmark.
"""

import argparse
import gc
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import sessions
from processes import DONEWATCH, SDK_LOOP, Process

from donewatch.testing import Simulator

NO_BUDGET = ["--max-reads-per-minute", "1000000"]
LIBRARY = "import donewatch, json, sys; print(json.dumps(donewatch.wait(sys.argv[1]).to_dict()))"
FOLLOW = """
import asyncio, donewatch, json, sys
async def main():
    async for update in donewatch.follow(sys.argv[1]):
        pass
    print(json.dumps(update.verdict.to_dict()))
asyncio.run(main())
"""
TRACKER = """
import donewatch, json, sys
tracker = donewatch.Tracker()
for line in open(sys.argv[1], encoding="utf-8"):
    if not line.startswith('{"type":"donewatch.'):
        tracker.feed(line)
        verdict = tracker.verdict()
print(json.dumps(verdict.to_dict()))
"""
CLIENTS = {
    "command": [DONEWATCH, "wait", "--json"],
    "library": [sys.executable, "-c", LIBRARY],
    "sdk": SDK_LOOP,
}


def checked(measured, events):
    [verdict] = measured.verdicts()
    if (verdict["state"], verdict["events"]) != ("done", events):
        raise SystemExit(f"wrong answer: {verdict['state']} on {verdict['events']} of {events} events")
    return measured


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the client never got there")
        time.sleep(0.01)


def add(simulator, story, **options):
    session = simulator.add(story, **options)
    gc.freeze()  # Or collections of the simulator's events would count as the client's time.
    return session


def take_turns(jobs, rounds, env=None):
    """Each job is a command and its event count. A slow spell of the machine falls on all of them."""
    runs = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, (command, events) in jobs.items():
            measured = checked(Process(command, env).finish(), events)
            runs[name].append((measured.seconds, measured.megabytes))
    return runs


def attach(story, clients, rounds, latency=0):
    with Simulator(latency=latency) as simulator:
        session, events = add(simulator, story), len(story.events)
        jobs = {name: ([*command, session.id], events) for name, command in clients.items()}
        return take_turns(jobs, rounds, simulator.env)


def live(story, played, rounds):
    """Timed from the moment that the rest of the story is released to an attached client."""
    runs = {name: [] for name in CLIENTS}
    for _ in range(rounds):
        for name, command in CLIENTS.items():
            with Simulator() as simulator:
                session = add(simulator, story, played=played)
                process = Process([*command, session.id], simulator.env)
                wait_for(lambda: any(request.route == "events" for request in simulator.requests))
                time.sleep(1)
                with session.stream_paused():
                    session.play()
                    gc.freeze()
                    released = time.monotonic()
                measured = checked(process.finish(), len(story.events))
                runs[name].append((measured.ended - released, measured.megabytes))
    return runs


def typical(runs):
    return median(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs)


def figure(runs):
    seconds, megabytes = typical(runs)
    return f"{seconds:.3f} s, {megabytes:.0f} MB" if seconds < 1 else f"{seconds:.2f} s, {megabytes:.0f} MB"


def beside_sdk(name, runs, goal=""):
    ours = [
        f"{client} **{typical(runs['sdk'])[0] / typical(runs[client])[0]:.1f}x** ({figure(runs[client])})"
        for client in ("command", "library")
    ]
    return name, f"{'; '.join(ours)}; SDK loop {figure(runs['sdk'])}", goal


def scaling(name, small, large, goal="at most 11x"):
    return (
        name,
        f"{figure(small)}, then {figure(large)}: **{typical(large)[0] / typical(small)[0]:.1f}x**",
        goal,
    )


def start():
    runs = attach(sessions.long_turn(20), CLIENTS, 15)
    yield beside_sdk("Start to verdict, small finished session", runs, "6x")


def history():
    runs = attach(sessions.long_turn(100_000), CLIENTS, 5)
    yield beside_sdk("Attach to 100,000 events", runs, "8x, 75 MB")


def million():
    command = {"command": [*CLIENTS["command"], *NO_BUDGET]}
    small, large = (attach(sessions.long_turn(size), command, 3)["command"] for size in (100_000, 1_000_000))
    yield scaling("Attach to 100,000, then 1,000,000 events", small, large, "at most 11x, 220 MB")


def burst():
    yield beside_sdk("Live burst of 100,000 events", live(sessions.long_turn(100_000), 5, 7), "7x")


def last_idle():
    story = sessions.long_turn(20)
    yield beside_sdk("Last idle to exit", live(story, len(story.events) - 3, 11), "8x")


def reconnect():
    story, costs = sessions.long_turn(100_000), []
    for gap in (100, 10_000):
        with Simulator() as simulator:
            session = add(simulator, story, played=len(story.events) - gap - 10)
            simulator.inject("cut", after=1)
            process = Process([*CLIENTS["command"], session.id], simulator.env)
            session.wait_for_stream()
            time.sleep(3)
            before = len(simulator.requests)
            session.play(1 + gap)
            time.sleep(2)
            asked = simulator.requests[before:]
            kilobytes = sum(request.bytes_sent for request in asked) // 1000
            costs.append(f"gap of {gap:,}: {len(asked)} requests, {kilobytes:,} kB")
            session.play()
            checked(process.finish(), len(story.events))
    yield "Reconnect on 100,000 events", "; ".join(costs), "in step with the gap"


def fleet():
    story = sessions.long_turn(50)
    with Simulator() as simulator:
        waiting = [simulator.add(story, played=30, session_id=f"sesn_{number:024}") for number in range(500)]
        process = Process(
            [*CLIENTS["command"], *NO_BUDGET, *(session.id for session in waiting)], simulator.env
        )
        wait_for(lambda: sum(r.route == "events" and r.bytes_sent > 0 for r in simulator.requests) >= 500)
        attached = time.monotonic()
        time.sleep(1)
        for session in waiting:
            session.play()
        measured = process.finish()
    if [verdict["state"] for verdict in measured.verdicts()] != ["done"] * 500:
        raise SystemExit("wrong answer: not all 500 sessions are done")
    result = f"attached in **{attached - measured.started:.1f} s**; {measured.megabytes:.0f} MB"
    yield "500 live sessions, read budget lifted", result, "15 s, 150 MB"


def other_inputs():
    for name, story, latency in (
        ("Attach: 100 kB tool results, 4,000 events", lambda: sessions.big_results(4000), 0),
        ("Attach: 10,000 threads", lambda: sessions.many_threads(10_000), 0),
        ("Attach: 100,000 events in short tasks", lambda: sessions.short_tasks(100_000), 0),
        ("Attach: 100,000 events, non-ASCII", lambda: sessions.non_ascii(100_000), 0),
        ("Attach: 100,000 events, 50 ms latency", lambda: sessions.long_turn(100_000), 0.05),
        ("Start to verdict, 50 ms latency", lambda: sessions.long_turn(20), 0.05),
    ):
        yield beside_sdk(name, attach(story(), CLIENTS, 3, latency))


def offline(command, stories, folder):
    jobs = {}
    for number, story in enumerate(stories):
        path = str(Path(folder, f"{number}.jsonl"))
        story.save(path)
        jobs[path] = [*command, path], len(story.events)
    return take_turns(jobs, 5).values()


def interfaces():
    turns = [sessions.long_turn(size) for size in (10_000, 100_000)]
    threads = [sessions.many_threads(size) for size in (100, 1000)]
    crowds = [threads[1], sessions.many_threads(10_000)]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "recording.jsonl"))
        for name, command, stories in (
            ("`replay`, 10,000 then 100,000 events", [DONEWATCH, "replay", "--json"], turns),
            ("`replay --timeline`, the same", [DONEWATCH, "replay", "--json", "--timeline"], turns),
            ("`Tracker` with a verdict after each event, the same", [sys.executable, "-c", TRACKER], turns),
            ("`Tracker` likewise, 1,000 then 10,000 threads", [sys.executable, "-c", TRACKER], crowds),
            ("`report` from a file, 100 then 1,000 threads", [DONEWATCH, "report", "--json"], threads),
        ):
            yield scaling(name, *offline(command, stories, folder))
        record = [*CLIENTS["command"], "--overwrite", "--record", path]
        report = [DONEWATCH, "report", "--json"]
        for name, command, stories in (
            ("Recording, 10,000 then 100,000 events", record, turns),
            ("`follow`, the same", [sys.executable, "-c", FOLLOW], turns),
            ("`report` live, 100 then 1,000 threads, read budget lifted", [*report, *NO_BUDGET], threads),
        ):
            yield scaling(name, *(attach(story, {"it": command}, 3)["it"] for story in stories))
    runs = attach(threads[1], {"it": report}, 1)["it"]
    yield "`report` live, 1,000 threads, within the default 600 reads a minute", figure(runs), ""


def dashboard():
    from dashboard import measure

    yield from measure()


GROUPS = (start, history, million, burst, last_idle, reconnect, fleet, other_inputs, interfaces, dashboard)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=[group.__name__ for group in GROUPS])
    chosen = parser.parse_args().groups
    print("| Work | Measured | Goal |\n|---|---|---|", flush=True)
    for group in GROUPS:
        if group.__name__ in chosen or not chosen:
            for row in group():
                print(f"| {' | '.join(row)} |", flush=True)
            gc.unfreeze()


if __name__ == "__main__":
    main()

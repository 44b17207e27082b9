"""One wait under random faults: `python benchmarks/soak.py [MINUTES [SEED]]`. Linux only, as it reads /proc.

It fails unless the verdict is `done`, every event was recorded once, the key was not, and memory
and open files stayed flat.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sessions
from processes import DONEWATCH

from donewatch.testing import Simulator

EVENTS_A_SECOND = 20
STREAM_FAULTS = ["cut", "cut_frame", "close", "error_frame", "heartbeats_only", "half_open", "duplicates"]
REQUEST_FAULTS = ["status", "rate_limit", "html", "drop", "cut_body", "hang"]


def footprint(pid):
    kilobytes = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return kilobytes / 1024, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def misbehave(simulator, session, chance):
    kind = chance.choice([*STREAM_FAULTS, *STREAM_FAULTS, *REQUEST_FAULTS, "lag"])
    if kind == "lag":
        session.lag_list(chance.choice([0, 1, 3]))
        return None
    if kind in STREAM_FAULTS:
        return simulator.inject(kind, after=chance.randrange(20))
    return simulator.inject(kind, times=1 if kind == "hang" else chance.randint(1, 3), retry_after=1)


def main(minutes=10.0, seed=1.0):
    chance, seconds = random.Random(seed), int(minutes * 60)
    story = sessions.long_turn(seconds * EVENTS_A_SECOND)
    with Simulator() as simulator, tempfile.TemporaryDirectory() as folder:
        session, record = simulator.add(story, played=10), Path(folder, "soak.jsonl")
        arguments = [DONEWATCH, "wait", session.id, "--json", "--record", record, "--recheck", "5"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(arguments, env=os.environ | simulator.env, **pipes)
        session.wait_for_stream()
        samples, faults = [], []
        while session.remaining > EVENTS_A_SECOND:
            time.sleep(1)
            if process.poll() is not None:
                raise SystemExit(f"the wait ended early: {process.stdout.read()}")
            samples.append(footprint(process.pid))
            if chance.random() < 0.3:
                faults.append(misbehave(simulator, session, chance))
            session.play(EVENTS_A_SECOND)
        session.play()
        verdict = json.loads(process.communicate(timeout=300)[0])
        text = record.read_text()
        recorded = sorted(line["id"] for line in map(json.loads, text.splitlines()) if "id" in line)

    early, late = samples[len(samples) // 5 : len(samples) // 2], samples[len(samples) // 2 :]
    memory, files = ([max(sample[n] for sample in part) for part in (early, late)] for n in (0, 1))
    print(f"{verdict['state']} on {verdict['events']:,} events")
    print(f"{sum(fault.hits for fault in faults if fault)} faults, {len(simulator.requests)} requests")
    print(f"first half, then second: {memory[0]:.1f}, {memory[1]:.1f} MB; {files[0]}, {files[1]} open files")
    assert verdict["state"] == "done"
    assert recorded == sorted(event["id"] for event in story.events), "an event was lost or repeated"
    assert simulator.api_key not in text
    assert memory[1] - memory[0] < 5
    assert files[1] <= files[0] + 1


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

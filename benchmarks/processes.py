"""Runs a whole process, and measures its time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

DONEWATCH = str(Path(sys.executable).with_name("donewatch"))
SDK_LOOP = [sys.executable, str(Path(__file__).with_name("sdk_loop.py"))]

# A child's peak memory starts at its parent's, and ours holds the simulator. So this stands between.
_LAUNCHER = """
import os, sys, time
started = time.monotonic()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(started, time.monotonic(), usage.ru_maxrss, file=report)
"""


class Measured(NamedTuple):
    started: float
    ended: float
    megabytes: float
    output: str

    @property
    def seconds(self):
        return self.ended - self.started

    def verdicts(self):
        return [json.loads(line) for line in self.output.splitlines()]


class Process:
    def __init__(self, command, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._report, self._output = Path(self._folder.name, "report"), Path(self._folder.name, "output")
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-c", _LAUNCHER, self._report, *command],
                # An installed package has its bytecode, so a checkout must be let to write it.
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),
                stdout=output,
                stderr=subprocess.DEVNULL,
            )

    def finish(self):
        with self._folder:
            self._process.wait(timeout=900)
            started, ended, peak = map(float, self._report.read_text().split())
            per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
            return Measured(started, ended, peak / per_megabyte, self._output.read_text())

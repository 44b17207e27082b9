"""Runs the user's own commands. They may run what an agent wrote, so they never inherit our key."""

import asyncio
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from tempfile import TemporaryFile

from donewatch.api.service import Service

_CREDENTIAL = r"ANTHROPIC_\w*(KEY|TOKEN|TOKEN_FILE|HEADERS)"
_POLL = 0.01
_KEPT_OUTPUT = 64 * 1024


class Command:
    """A shell command in its own process group. Files stand in for pipes, so neither side can block."""

    def __init__(self, command: str, service: Service, stdin: bytes, variables: Mapping[str, str]) -> None:
        environment = {
            name: value
            for name, value in os.environ.items()
            if not re.fullmatch(_CREDENTIAL, name) and service.hide_key(value, shortest=12) == value
        }
        self._service = service
        self._output = TemporaryFile()  # noqa: SIM115
        with TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            self._process = subprocess.Popen(
                command,
                shell=True,
                stdin=given,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                env=environment | dict(variables),
                start_new_session=True,
            )

    async def exit_code(self) -> int:
        # Polled, because asyncio would kill a notification that is still under way when its loop closes.
        while (code := self._process.poll()) is None:
            await asyncio.sleep(_POLL)
        return code

    def take_output(self) -> str:
        """The end of what it wrote."""
        with self._output as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_OUTPUT))
            return self._service.hide_key(output.read().decode(errors="replace")).strip()

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL) if os.name == "posix" else self._process.kill()
            self._process.wait()

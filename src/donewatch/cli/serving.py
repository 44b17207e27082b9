"""`serve`."""

import asyncio
from collections.abc import Sequence

import click

from donewatch.cli.options import speed_option
from donewatch.cli.output import remark, say
from donewatch.cli.signals import run_until_signal
from donewatch.errors import ContactError
lazy from donewatch.recording.reader import read_records
lazy from donewatch.testing import Simulator, Story

_EXAMPLES = """\b
Example:
  donewatch serve recordings/second-run.jsonl --port 8080 --speed 20 &
  export ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=any
  donewatch wait $(donewatch list --quiet)
"""


@click.command("serve", epilog=_EXAMPLES)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on loopback. [default: any]")
@speed_option("Play this many times as fast.")
def serve_command(files: Sequence[str], port: int, speed: float) -> int:
    """Play recordings as live sessions on a simulated service. The first line is its URL."""
    stories = [Story.from_records(list(read_records(file))) for file in files]

    async def serve() -> int:
        try:
            with Simulator(port=port) as simulator:
                sessions = [simulator.add(story, played=0) for story in stories]
                for session in sessions:
                    session.play(speed=speed)
                say(
                    "\n".join(
                        [simulator.url, *(f"{s.id}  {file}" for s, file in zip(sessions, files, strict=True))]
                    )
                )
                remark("Any key will do. Ctrl-C stops the server.")
                return await asyncio.Future[int]()
        except OSError as error:
            raise ContactError(f"cannot listen on port {port}: {error.strerror}") from None

    return run_until_signal(serve())

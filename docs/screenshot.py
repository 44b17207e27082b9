"""Makes dashboard.svg from the simulated contract review, at the moment when a call waits for approval.

python docs/screenshot.py
"""

import asyncio
import io
import re
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme

from donewatch.api.service import Service
from donewatch.clock import Clock
from donewatch.simulator.demo import DEMO_SPEED, contract_review
from donewatch.state.situation import Criteria
from donewatch.testing import Simulator
from donewatch.tui.app import Dashboard
from donewatch.tui.model.subject import Signals
from donewatch.tui.model.workspace import Workspace

SIZE = (100, 40)
WAITED = 45
COLOURS = ["0d1117", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]
# The columns must line up in whichever fixed-width font the reader has, and none is fetched.
FONTS = "Menlo, DejaVu Sans Mono, Consolas, monospace"


async def screen_lines(simulator: Simulator) -> list[Segment]:
    session = simulator.add(contract_review(), played=0)
    session.play(speed=1)
    service = Service(base_url=simulator.url, api_key=simulator.api_key, clock=simulator.clock)
    workspace = Workspace(service, [session.id], Criteria(), 10, Signals())
    live, app = workspace.open(session.id), Dashboard(workspace)
    async with app.run_test(size=SIZE):
        while not live.waits:
            await asyncio.sleep(0.1)
        await simulator.clock.sleep(WAITED)
        strips = app.screen._compositor.render_strips()
        return [segment for strip in strips for segment in (*strip, Segment.line())]


def main() -> None:
    with Simulator(clock=Clock(speed=DEMO_SPEED)) as simulator:
        segments = asyncio.run(screen_lines(simulator))
    palette = [tuple(bytes.fromhex(colour)) for colour in COLOURS]
    console = Console(record=True, width=SIZE[0], force_terminal=True, file=io.StringIO())
    console.print(Segments(segments))
    svg = console.export_svg(
        title="donewatch demo", theme=TerminalTheme(palette[0], palette[-1], palette), font_aspect_ratio=0.602
    )
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code, monospace", FONTS)
    Path(__file__).with_name("dashboard.svg").write_text(
        svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    )


if __name__ == "__main__":
    main()

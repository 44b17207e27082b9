"""The commands as whole processes, on a pseudo-terminal."""

import os
import pty
import signal
import subprocess
import sys
import termios

from donewatch.testing import Story


def run_on_terminal(command, quit_at=None, leave=None):
    """Returns the exit code, and what is left once the dashboard's own screen is gone."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    # The shell makes the terminal its controlling one by opening it.
    script = f'exec <>{os.ttyname(terminal)} >&0 2>&0; donewatch() {{ "$0" -m donewatch "$@"; }}; {command}'
    shell = ["sh", "-c", script + "; echo EXIT=$?.", sys.executable]
    with subprocess.Popen(shell, env=os.environ | {"TERM": "xterm", "NO_COLOR": "1"}, start_new_session=True):
        written = b""
        try:
            while not (b"EXIT=" in written and written.rstrip().endswith(b".")):
                written += os.read(screen, 2**16)
                if quit_at and quit_at in written:
                    leave() if leave else os.write(screen, b"q")
                    quit_at = None
        finally:
            os.close(screen)
            os.close(terminal)
    left, _, code = written.decode().rpartition("\x1b[?1049l")[2].rpartition("EXIT=")
    return int(code.strip().rstrip(".")), left


def test_leaving_prints_the_verdict_and_exits_by_it(simulator):
    story = Story()
    story.user()
    story.ask("bash", {"command": "make"})
    code, left = run_on_terminal(f"donewatch watch {simulator.add(story).id}", quit_at=b"Needs you")
    assert code == 3
    assert "bash waits for approval" in left


def test_a_signal_restores_the_terminal_and_prints_the_verdict(simulator, tmp_path):
    story, pid = Story(), tmp_path / "pid"
    story.user()
    story.ask("bash", {"command": "make"})
    watch = f'echo $$ > {pid}; exec "$0" -m donewatch watch {simulator.add(story).id}'
    code, left = run_on_terminal(
        f"""sh -c '{watch}' "$0" """, b"Needs you", lambda: os.kill(int(pid.read_text()), signal.SIGTERM)
    )
    assert (code, "bash waits for approval" in left) == (143, True)


def test_a_recording_on_stdin_leaves_the_keys_working(simulator, tmp_path):
    story = Story()
    story.turn(reply="All made.")
    recording = story.save(tmp_path / "made.jsonl")
    code, left = run_on_terminal(f"cat '{recording}' | donewatch replay - --watch", quit_at=b"Final message")
    assert code == 0
    assert "All made." in left


def test_a_workspace_that_cannot_be_listed_is_an_error(simulator):
    simulator.inject("status", "sessions", status=401)
    code, left = run_on_terminal("donewatch watch")
    assert code == 8
    assert "401" in left

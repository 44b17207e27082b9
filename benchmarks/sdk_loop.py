"""The yardstick: a careful loop on the official SDK. `python sdk_loop.py SESSION` waits for the end.

It opens the stream, lists the history, drops repeats, tracks runs, threads and queued input, and asks
the service again before it believes an idle. It has no reconnect, no grace and no stall detection.
"""

import sys
import time

import anthropic


class Progress:
    def __init__(self):
        self.seen, self.open_runs, self.running_threads, self.queued = set(), set(), set(), set()
        self.stop_reason = self.newest = None

    def take(self, event):
        if event.processed_at is None:
            self.queued.add(event.id)
            return
        if event.id in self.seen:
            return
        self.seen.add(event.id)
        self.queued.discard(event.id)
        self.newest = event.processed_at
        match event.type:
            case "session.status_idle":
                self.stop_reason = event.stop_reason.type
            case "session.status_running" | "user.message" | "workflow_run.status_ended":
                self.stop_reason = None
                self.open_runs.discard(getattr(event, "workflow_run_id", None))
            case "workflow_run.created":
                self.open_runs.add(event.workflow_run_id)
            case "session.thread_status_running":
                self.running_threads.add(event.session_thread_id)
            case "session.thread_status_idle" | "session.thread_status_terminated":
                self.running_threads.discard(event.session_thread_id)

    @property
    def looks_over(self):
        return self.stop_reason == "end_turn" and not (self.open_runs or self.running_threads or self.queued)


def is_idle(sessions, session_id):
    for _ in range(10):
        if sessions.retrieve(session_id).status == "idle":
            return True
        time.sleep(0.2)
    return False


def wait(session_id):
    sessions, progress = anthropic.Anthropic().beta.sessions, Progress()
    with sessions.events.stream(session_id) as stream:
        sessions.retrieve(session_id)
        for event in sessions.events.list(session_id, limit=1000):
            progress.take(event)
        if progress.looks_over and is_idle(sessions, session_id):
            return len(progress.seen)
        for event in stream:
            progress.take(event)
            if progress.looks_over and is_idle(sessions, session_id):
                for late in sessions.events.list(session_id, limit=1000, created_at_gte=progress.newest):
                    progress.take(late)
                if progress.looks_over:
                    return len(progress.seen)
    raise SystemExit("the stream ended first")


if __name__ == "__main__":
    print(f'{{"state": "done", "events": {wait(sys.argv[1])}}}')

"""From a script to the lines of a recording, and back."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Literal

from donewatch.simulator.ledger import Ledger, ThreadState
from donewatch.simulator.objects import file_object, usage_at
from donewatch.simulator.story.actor import readable_stamp
from donewatch.simulator.story.script import Beat, Script
from donewatch.simulator.wire import SECOND, Json, budget_cents, budget_limit, format_stamp

SETTINGS = ("title", "environment_id", "deployment_id", "async_tools", "metadata", "resources", "vault_ids")
CHILD_KEYS = {
    "session.thread_created": "session_thread_id",
    "agent.thread_message_sent": "to_session_thread_id",
    "agent.thread_message_received": "from_session_thread_id",
}
RECHECK = 30 * SECOND
FILE_DEFAULTS = {"type": "file", "mime_type": "application/octet-stream", "size_bytes": 0}


def write(script: Script, opening: Ledger, session: Json, threads: list[Json]) -> Iterator[Json]:
    yield {"type": "donewatch.recording", "version": 1, "session_id": session["id"], "simulated": True}
    children: defaultdict[str, list[Json]] = defaultdict(list)
    ledger, read_at, cents = opening.fork(), script.start, opening.cents
    for beat in script.beats:
        ledger.apply(beat.event, beat.stamp, beat.child)
        if beat.child:
            children[beat.child].append(beat.stamped())
        elif not beat.is_cue:
            yield beat.stamped()
            # Cost in mid-turn shows only in the session object, which a recorder reads now and then.
            if ledger.status == "running" and ledger.cents != cents and (beat.stamp or 0) > read_at + RECHECK:
                read_at, cents = beat.stamp or 0, ledger.cents
                reading = {
                    "status": "running",
                    "budget": budget_limit(ledger.budget),
                    "usage": usage_at(cents),
                }
                yield {"type": "donewatch.session", "session": {"id": session["id"], **reading}}
        elif beat.event["type"] == "cue.connection":
            at = format_stamp(beat.stamp or 0)
            yield {"type": "donewatch.connection", "state": beat.event["state"], "at": at}
    yield {"type": "donewatch.environment", "kind": "self_hosted" if script.ledger.self_hosted else "cloud"}
    if len(threads) > 1:
        yield {"type": "donewatch.threads", "threads": threads}
    for thread_id, events in children.items():
        yield {"type": "donewatch.thread_events", "thread_id": thread_id, "events": events}
    if outputs := script.ledger.outputs.values():
        yield {
            "type": "donewatch.outputs",
            "files": [file_object(each.file, session["id"]) for each in outputs],
        }
    yield {"type": "donewatch.session", "session": session}
    yield {"type": "donewatch.end", "at": format_stamp(script.time + script.pause)}


class Recording:
    def __init__(self, lines: Iterable[Json]) -> None:
        self._events: list[Json] = []
        self._children: defaultdict[str, list[Json]] = defaultdict(list)
        self._usage_after: dict[object, Json] = {}
        notes: Json = {}
        threads: dict[str, Json] = {}
        for line in lines:
            kind = str(line.get("type"))
            if kind == "donewatch.thread_events":
                self._children[line["thread_id"]] += line["events"]
            elif kind == "donewatch.threads":
                # A live recording has a line for each page of each look.
                threads |= {each["id"]: _without_nulls(each) for each in line["threads"]}
            elif kind.startswith("donewatch."):
                notes[kind.removeprefix("donewatch.")] = line
                if kind == "donewatch.session" and self._events and line["session"].get("usage"):
                    self._usage_after[self._events[-1].get("id")] = line["session"]["usage"]
            elif kind not in ("event_start", "event_delta"):
                self._events.append(line)
        self._session: Json = notes.get("session", {}).get("session") or {}
        self._threads = list(threads.values())
        self._was_deleted = "deleted" in notes
        self._files: list[Json] = notes.get("outputs", {}).get("files", [])
        self._primary, primary_name = self._find_primary()

        self.session_id: str | None = self._session.get("id") or notes.get("recording", {}).get("session_id")
        self.settings = {key: self._session[key] for key in SETTINGS if self._session.get(key) is not None}
        self.agent = _without_nulls({"name": primary_name}) | _without_nulls(self._session.get("agent") or {})
        if "agent" in self._session:
            self.agent.setdefault("multiagent", None)
        self_hosted = notes.get("environment", {}).get("kind") == "self_hosted"
        self.environment: Literal["cloud", "self_hosted"] = "self_hosted" if self_hosted else "cloud"
        if "environment" not in notes and self._shows_a_worker():
            self.environment = "self_hosted"

    def opening(self, blank: Ledger) -> Ledger:
        """What the service knew before the first event."""
        ledger = blank.fork()
        ledger.primary = self._primary or blank.primary
        start = self._start(blank.threads[blank.primary].created)
        ledger.threads = {ledger.primary: ThreadState(blank.threads[blank.primary].name, start, start)}
        budgets = (each["budget"] for each in self._events if each.get("budget"))
        ledger.budget = budget_cents(next(budgets, self._session.get("budget")))
        if not self._session.get("usage") and all(
            each.get("type") != "session.usage" for each in self._events
        ):
            ledger.cents = None
        return ledger

    def script(self, ledger: Ledger, default_start: int) -> Script:
        script = Script(ledger, self._start(default_start), f"after {self._events[-1:]}")
        lists = [(None, self._events), *self._children.items()]
        timelines = [_timeline(events, child, script.start) for child, events in lists]
        threads = {each["id"]: each for each in self._threads}
        for time, stamp, child, event in heapq.merge(*timelines, key=itemgetter(0)):
            script.add(Beat(event, time - script.time, stamp, 0 if stamp is None else time - stamp, child))
            script.time = time
            if child is None and (usage := self._usage_after.get(event.get("id"))):
                script.cue("session", {"fields": {"usage": usage}})
            if event.get("type") == "session.thread_created":
                thread_id = event.get("session_thread_id")
                if agent := threads.get(thread_id, {}).get("agent"):
                    script.cue("thread", {"thread": thread_id, "fields": {"agent": agent}})
        self._close(script, threads)
        return script

    def _close(self, script: Script, threads: dict[str, Json]) -> None:
        """The objects in a recording show the end, so they apply after the last event."""
        for thread_id in dict.fromkeys([*threads, *self._children]):
            known = threads.get(thread_id, {})
            fields = {
                key: known[key] for key in ("agent", "status", "usage", "workflow_run_id") if key in known
            }
            script.cue("thread", {"thread": thread_id, "fields": fields})
        for each in self._files:
            file = FILE_DEFAULTS | {"id": script.new_id("file")} | _without_nulls(each)
            # A recording has no file contents, so only the size is true.
            script.cue("output", {"file": file, "content": None, "delay": 0})
        if self._session:
            script.cue("session", {"fields": self._session})
        if self._was_deleted and all(each.get("type") != "session.deleted" for each in self._events):
            script.write("session.deleted")

    def _start(self, default: int) -> int:
        lists = (self._events, *self._children.values())
        stamps = (readable_stamp(event.get("processed_at")) for events in lists for event in events)
        return min((stamp for stamp in stamps if stamp is not None), default=default)

    def _find_primary(self) -> tuple[str | None, str | None]:
        children = {each.get(key) for each in self._events if (key := CHILD_KEYS.get(each.get("type", "")))}
        for event in self._events:
            is_status = str(event.get("type")).startswith("session.thread_status_")
            if is_status and event.get("session_thread_id") not in children:
                return event.get("session_thread_id"), event.get("agent_name")
        parents = (each["parent_thread_id"] for each in self._threads if "parent_thread_id" in each)
        return next(parents, None), None

    def _shows_a_worker(self) -> bool:
        """Only on a self-hosted sandbox does an idle list an allowed built-in call."""
        allowed = set()
        for event in self._events:
            match event:
                case {"type": "agent.tool_use", "evaluated_permission": "allow", "id": str(call_id)}:
                    allowed.add(call_id)
                case {"stop_reason": {"event_ids": list(listed)}} if allowed.intersection(listed):
                    return True
        return False


def _timeline(
    events: list[Json], child: str | None, start: int
) -> Iterator[tuple[int, int | None, str | None, Json]]:
    """The events in the order given, each with a time that never goes back, and its own stamp."""
    # The service lists an id once, so only its last stamp is played.
    last_stamped = {each.get("id"): each for each in events if each.get("processed_at")}
    played = set()
    time = start
    for event in events:
        event_id, written = event.get("id"), event.get("processed_at")
        if event_id and (event_id in played or (written and last_stamped[event_id] != event)):
            continue
        stamp = readable_stamp(written)
        if written:
            played.add(event_id)
        if written and stamp is None:
            yield time, time, child, event
            continue
        time = max(time, stamp or 0)
        is_queued = stamp is None and str(event.get("type")).startswith(("user.", "system."))
        bare = {key: value for key, value in event.items() if key != "processed_at"}
        yield time, None if is_queued else stamp or time, child, bare


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}

"""What a generated session leaves behind: its events, each with the truth at that moment."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

SESSION_ID = "sesn_generated"
START = datetime(2027, 1, 4, 9, tzinfo=UTC)
ADJACENT = 1e-6


@dataclass
class Moment:
    record: dict
    """An event, or the session object where only that shows a change."""
    session: dict
    time: datetime
    until: datetime
    """When the next thing happens."""
    truth: str | None = None
    """The right verdict, or None while the work goes on by itself."""
    is_due: bool = False
    """Whether the session is at rest, so that the verdict must be the truth and not merely may be."""
    final_message: str | None = None
    failed_threads: frozenset = frozenset()


@dataclass
class Chronicle:
    moments: list[Moment] = field(default_factory=list, repr=False)
    time: datetime = START
    status: str = "idle"
    archived_at: str | None = None
    self_hosted: bool = False
    settled: str | None = None
    """An ending that is already certain, though events still come."""
    _ids: int = 0

    def new_id(self, prefix):
        self._ids += 1
        # Real ids do not sort by time.
        return f"{prefix}_{self._ids * 7919 % 10007:05}"

    def wait(self, seconds):
        self.time += timedelta(seconds=seconds)
        if self.moments:
            self.moments[-1].until = self.time

    def write(self, type, gap=0.003, **fields):
        """Stamp an event, and return it."""
        self.wait(gap)
        return self.add({"id": self.new_id("sevt"), "type": type, **fields, "processed_at": stamp(self.time)})

    def add(self, record):
        self.moments.append(Moment(record, self.session, self.time, self.time, self.settled))
        return record

    @property
    def session(self):
        return {"type": "session", "id": SESSION_ID, "status": self.status, "archived_at": self.archived_at}

    @property
    def records(self):
        return [moment.record for moment in self.moments]

    @property
    def settings(self):
        return [{"type": "donewatch.environment", "kind": "self_hosted" if self.self_hosted else "cloud"}]

    def told(self, upto=None):
        """The story so far, for a failure's message."""
        return "\n".join(
            f"{(moment.time - START).total_seconds():10.3f} {moment.truth or '':15}"
            + " ".join(str(value) for key, value in moment.record.items() if key != "processed_at")
            + ("" if "processed_at" in moment.record else " (no stamp)")
            for moment in self.moments[:upto]
        )


def stamp(time):
    """As on the wire, the width varies."""
    precision = "microseconds" if time.microsecond % 1000 else "milliseconds"
    return time.isoformat(timespec=precision).replace("+00:00", "Z")


def text(words):
    return [{"type": "text", "text": words}]

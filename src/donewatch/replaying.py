"""The library's way to judge a recording."""

from collections.abc import Iterable
from datetime import datetime

from donewatch.errors import UsageError
from donewatch.log import log
from donewatch.recording.reader import Source, read_records
from donewatch.recording.replay import Replayed, Timeline, replayed
from donewatch.settings import Duration, criteria_from, seconds_in
from donewatch.text import count, parse_duration
from donewatch.verdict import Verdict


def replay(
    source: Source,
    *,
    at: datetime | Duration | None = None,
    strict: bool = False,
    fail_on: str | Iterable[str] = (),
) -> Verdict:
    """The verdict of a recording, a Console export, saved pages or a captured stream. `-` is stdin.

    `at` is a moment in it: a time, or a duration from its first event. A file that cannot be read
    raises `RecordingError`.
    """
    moment = None if at is None else _moment(at)
    timeline = None if moment is None else Timeline(read_records(source))
    end = timeline.end if timeline else replayed(read_records(source))
    with_success_criteria(end, strict, fail_on)
    if timeline is None or moment is None:
        return end.verdict()
    start = timeline.times[0] if timeline.times else 0.0
    return timeline.at(moment.timestamp() if isinstance(moment, datetime) else start + moment)


def with_success_criteria(end: Replayed, strict: bool, fail_on: str | Iterable[str]) -> None:
    """These go on top of what the recording was made with."""
    criteria, kinds = end.state.criteria, criteria_from(0, 0, strict, fail_on).fail_on
    end.state.criteria = criteria._replace(fail_on=(*criteria.fail_on, *kinds))
    if "thread_failed" in kinds and (unread := end.state.unchecked_threads):
        log.warning(
            "the file lacks the own events of %s, where a failure can hide; record with --threads",
            count(len(unread), "run thread"),
        )


def _moment(at: datetime | Duration) -> datetime | float:
    if isinstance(at, str):
        try:
            at = datetime.fromisoformat(at) if ":" in at or "-" in at else parse_duration(at)
        except ValueError:
            raise UsageError(
                f"{at!r} is neither a time like 2027-01-04T09:00:00Z nor a duration like 15m"
            ) from None
    if isinstance(at, datetime):
        return at if at.tzinfo else datetime.fromisoformat(f"{at.isoformat()}Z")
    return seconds_in(at, "at")

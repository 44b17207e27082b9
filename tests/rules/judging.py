"""Judges a story through `Tracker`, and checks on the way that the order of arrival does not matter."""

from datetime import timedelta
from random import Random

import donewatch
from donewatch.testing import Story

GRACE = 60
STALL = 300
SELF_HOSTED = {"type": "donewatch.environment", "kind": "self_hosted"}
CLOUD = {"type": "donewatch.environment", "kind": "cloud"}


def judge(story, *notes, later=0, events=None, **options):
    """The verdict `later` seconds after the story's last step. `notes` are fed after its events."""
    events = story.events if events is None else events
    verdict = _verdict(story, [*events, *notes], later, options)
    random = Random(0)
    shuffled = [random.sample(events * 2, len(events) * 2) for _ in range(4)]
    for arrivals in (events[::-1], *shuffled):
        assert _verdict(story, [*arrivals, *notes], later, options, random) == verdict
    return verdict


def _verdict(story, records, later, options, random=None):
    tracker = donewatch.Tracker("sesn_1", **options)
    for record in records:
        tracker.feed(record)
        if random and random.random() < 0.3:
            tracker.verdict(story.now)
    tracker.verdict(story.now)
    return tracker.verdict(story.now + timedelta(seconds=later))


def standing(story, *notes, **options):
    verdict = judge(story, *notes, **options)
    return verdict.state, verdict.reason


def warnings(story, *notes, **options):
    return [warning.kind for warning in judge(story, *notes, **options).warnings]


def says(story, status, **fields):
    """The session object, with this status whatever the events show."""
    return story.session | {"status": status, **fields}


def begun(**settings):
    story = Story(**settings)
    story.user()
    return story


def finished(**settings):
    story = Story(**settings)
    story.turn()
    return story


def wrap_up(story, text="Done."):
    story.say(text)
    story.end_turn()

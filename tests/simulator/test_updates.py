import pytest

from donewatch.testing import Story


@pytest.fixture
def live(simulator):
    story = Story(title="Audit", metadata={"team": "legal"}, budget_usd=5)
    story.turn()
    return simulator.add(story)


@pytest.fixture
def update(http, live):
    return lambda **body: http.post(f"/v1/sessions/{live.id}", json=body)


def updates(live):
    return [
        {key: value for key, value in event.items() if key not in ("id", "type", "processed_at")}
        for event in live.events
        if event["type"] == "session.updated"
    ]


def test_an_update_is_one_event_with_only_what_changed(live, update):
    before = live.session["updated_at"]

    update(title="Audit", metadata={"team": "legal"})
    assert updates(live) == []

    session = update(title="Audit", metadata={"year": "2027"}, budget=None).json()
    assert updates(live) == [{"budget": None, "metadata": {"team": "legal", "year": "2027"}}]
    assert session["updated_at"] != before


def test_cleared_metadata_shows_in_the_object_only(live, update):
    assert update(metadata={"team": None}).json()["metadata"] == {}
    assert updates(live) == [{}]


@pytest.mark.parametrize(
    "body",
    [
        {"agent": {"model": {"id": "another"}}},
        {"agent": {"tools": "all"}},
        {"title": 7},
        {"metadata": {"team": 7}},
        {"metadata": {"k" * 65: "v"}},
        {"metadata": {"k": "v" * 513}},
        {"metadata": {str(number): "v" for number in range(16)}},
        {"vault_ids": []},
    ],
)
def test_a_bad_update_changes_nothing(live, update, body):
    assert update(budget=None, **body).status_code == 400
    assert updates(live) == []

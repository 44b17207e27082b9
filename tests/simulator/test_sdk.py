"""The official SDK, validating every reply, is the judge of the simulator's shapes."""

import asyncio
import json
from itertools import islice
from pathlib import Path

import anthropic
import pytest

from donewatch.testing import Story

RECORDINGS = sorted((Path(__file__).parents[2] / "recordings").glob("*.jsonl"))


@pytest.fixture
def sdk(simulator):
    with anthropic.Anthropic(
        base_url=simulator.url, api_key=simulator.api_key, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client.beta


def read_everything(sdk, live):
    session = sdk.sessions.retrieve(live.id)
    sdk.environments.retrieve(session.environment_id)
    for thread in list(sdk.sessions.threads.list(live.id, limit=100))[:20]:
        list(sdk.sessions.threads.events.list(thread.id, session_id=live.id))
    for file in list(sdk.files.list(scope_id=live.id, limit=100, betas=["managed-agents-2026-04-01"]))[:2]:
        assert len(sdk.files.download(file.id).read()) == file.size_bytes
    assert [each.id for each in sdk.sessions.list()] == [live.id]
    return [event.id for event in sdk.sessions.events.list(live.id, limit=500)]


@pytest.mark.parametrize("with_objects", [True, False], ids=["whole", "events only"])
@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_the_sdk_streams_lists_and_sends_on_every_recording(simulator, sdk, path, with_objects):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    events = [line for line in lines if not line["type"].startswith("donewatch.")]
    ids = [event["id"] for event in events if "processed_at" in event]
    live = simulator.add(Story.from_records(lines if with_objects else events), played=0)

    with sdk.sessions.events.stream(live.id) as stream:
        live.play()
        assert [event.id for event in islice(stream, len(ids))] == ids
    assert read_everything(sdk, live) == ids

    sent = sdk.sessions.events.send(live.id, events=[{"type": "user.interrupt"}])
    assert [event.type for event in sent.data] == ["user.interrupt"]
    assert read_everything(sdk, live)[: len(ids)] == ids


def test_the_sdk_accepts_the_steps_that_no_recording_takes(simulator, sdk):
    story = Story(budget_usd=1, async_tools=True, environment="self_hosted")
    story.user()
    story.tool("search", server="wiki")
    story.tool(denied=True)
    story.confirm(story.ask("edit_page", server="wiki"), "deny", "Not today.")
    story.result(story.worker_tool())
    story.error("mcp_connection_failed_error", mcp_server_name="wiki")
    child = story.delegate(inline=True, model="claude-haiku-5-5")
    child.custom_tool("lookup", ask=True)
    child.hold()
    live = simulator.add(Story.from_records(story.records()))
    with live.script() as more:
        more.consult().fail()
        more.define_outcome("A plan")
        more.interrupt()
        more.user()
        more.hold_at_budget()
        more.end_turn("refusal", category="cyber")
        more.fail()
        more.terminate("unknown_error")

    sdk.sessions.update(live.id, title="Renamed", budget=None)

    assert read_everything(sdk, live) == [event["id"] for event in live.events]
    assert (live.session["title"], live.session["status"]) == ("Renamed", "terminated")
    assert sdk.sessions.archive(live.id).archived_at
    assert sdk.sessions.delete(live.id).type == "session_deleted"


def test_the_sdk_picks_files_by_id(simulator, sdk):
    story = Story()
    files = [story.output(f"{number}.json") for number in range(30)]
    simulator.add(story)

    assert [each.id for each in sdk.files.list(ids=[*files[1:], "file_unknown"]).data] == files[1:]
    with pytest.raises(anthropic.BadRequestError):
        sdk.files.list(ids=files, limit=5)


def test_the_sdks_tool_runner_answers_a_worker_call_and_a_childs_call(simulator):
    @anthropic.beta_async_tool
    async def bash(command: str) -> str:
        """Runs nothing."""
        return command

    story = Story(environment="self_hosted")
    story.user()
    story.worker_tool("bash", {"command": "first"})
    story.hold()
    child = story.delegate()
    story.end_turn()
    child.custom_tool("bash", {"command": "second"})
    child.hold()
    child.report()
    story.end_turn()
    live = simulator.add(story)

    async def run():
        async with anthropic.AsyncAnthropic(base_url=simulator.url, api_key=simulator.worker_key) as client:
            await client.beta.sessions.events.tool_runner(live.id, tools=[bash], max_idle=0.05).until_done()

    asyncio.run(asyncio.wait_for(run(), 20))

    assert [each["content"][0]["text"] for each in live.received] == ["first", "second"]
    assert live.events[-1]["stop_reason"] == {"type": "end_turn"}

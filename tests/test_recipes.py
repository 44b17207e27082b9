"""Each recipe in the manual runs as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, finished, working

from donewatch.testing import Story

RECIPES = re.findall(
    r"^## (.+?)\n.*?^```(\w+)\n(.*?)^```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S
)


@pytest.fixture
def cook(tmp_path):
    def run(title, session):
        [(language, code)] = [(language, code) for name, language, code in RECIPES if name == title]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {"SESSION": session.id, "GITHUB_STEP_SUMMARY": "summary.md", "PATH": path}
        program = [sys.executable] if language == "python" else ["sh", "-e"]  # As CI runners do.
        return subprocess.run(
            [*program, "-c", code], cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )

    return run


def test_a_ci_job(simulator, cook, tmp_path):
    def review(story, text):
        story.output("contract-1.json", "{}")
        story.output("contract-2.json", "{}")
        story.say("Reviewed.")
        story.end_turn()

    session = simulator.add(Story(budget_usd=5, agent={"multiagent": None}), reply=review)
    assert cook("A CI job", session).returncode == 0
    assert len(list((tmp_path / "results").iterdir())) == 2
    assert (tmp_path / "summary.md").read_text().startswith(f"## {session.id}: done")


def test_unattended_approvals(simulator, cook):
    story = working()
    for line in ("git diff", "git push"):
        story.ask("bash", {"command": line})
        story.hold()
    story.say("Done.")
    story.end_turn()
    session = simulator.add(story)
    result = cook("Unattended approvals", session)
    assert (result.returncode, [event["result"] for event in session.received]) == (0, ["allow", "deny"])
    assert "by allow rule 1" in result.stderr


def test_a_notification(simulator, cook, tmp_path):
    session = simulator.add(finished())
    assert cook("A notification", session).returncode == 0
    assert (tmp_path / "notifications.log").read_text().startswith(f"{session.id} done")


def test_beside_the_official_sdk(simulator, cook):
    def forecast(story, text):
        story.custom_tool("get_weather", {"city": "Paris"})
        story.hold()
        story.say("It is sunny.")
        story.end_turn()

    session = simulator.add(finished(), reply=forecast)
    assert cook("Beside the official SDK", session).stdout == "It is sunny.\n"
    assert session.received[1]["content"][0]["text"] == "Sunny in Paris"

import json
import ssl
from itertools import islice

import httpx
import pytest

HEADERS = {
    "authorization": "Bearer any-key",
    "anthropic-version": "2026-10-21",
    "anthropic-beta": "managed-agents-2026-04-01",
}
# Loading the trusted certificates would take longer than most of these tests.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class PlainClient(httpx.Client):
    """Nothing of donewatch's own client, so that these tests see the wire."""

    def session(self, live):
        return self.get(f"/v1/sessions/{live.id}").json()

    def page(self, live, path="events", **params):
        return self.get(f"/v1/sessions/{live.id}/{path}", params=params)

    def listed(self, live, path="events", **params):
        items = []
        while True:
            page = self.page(live, path, **params).raise_for_status().json()
            items += page["data"]
            if "next_page" not in page:
                return items
            params["page"] = page["next_page"]

    def types(self, live, path="events", **params):
        return [event["type"] for event in self.listed(live, path, **params)]

    def submit(self, live, *events, **options):
        return self.post(f"/v1/sessions/{live.id}/events", json={"events": events}, **options)

    def tell(self, live, text="Go on."):
        return self.submit(live, {"type": "user.message", "content": [{"type": "text", "text": text}]})

    def confirm(self, live, call, result="allow"):
        return self.submit(live, {"type": "user.tool_confirmation", "tool_use_id": call, "result": result})

    def give_result(self, live, call):
        return self.submit(live, {"type": "user.custom_tool_result", "custom_tool_use_id": call})

    def set_budget(self, live, cents):
        budget = cents and {"type": "limit", "max_list_cost": {"amount": cents, "currency": "USD"}}
        return self.post(f"/v1/sessions/{live.id}", json={"budget": budget})

    def listen(self, live, path="events/stream", **options):
        return self.stream("GET", f"/v1/sessions/{live.id}/{path}", **options)

    @staticmethod
    def frames(stream, most=None):
        lines = (line for line in stream.iter_lines() if line.startswith("data: "))
        return list(islice((json.loads(line.removeprefix("data: ")) for line in lines), most))


@pytest.fixture
def connect():
    def connect(simulator):
        return PlainClient(base_url=simulator.url, headers=HEADERS, verify=NO_CERTIFICATES, trust_env=False)

    return connect


@pytest.fixture
def http(simulator, connect):
    with connect(simulator) as client:
        yield client

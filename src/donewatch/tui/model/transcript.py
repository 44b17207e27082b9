"""One thread's events and messages. Payloads go to a nameless temporary file; memory holds their offsets."""

from array import array
from itertools import accumulate, islice
from tempfile import SpooledTemporaryFile
from weakref import finalize

from donewatch.events.wire import INPUT_TYPES, Json, decode, dig, encode
from donewatch.state.calls import Call

_KEPT_IN_MEMORY = 128 * 1024
_SEARCHED_AT_ONCE = 256 * 1024
_SPOKEN = (*INPUT_TYPES, "agent.message", "agent.thread_message_received")
# After an error or an interrupt, the message that was being written may never be stored.
_ENDS_DRAFT = ("span.model_request_end", "session.status_idle")


class Transcript:
    def __init__(self) -> None:
        self.messages: list[int] = []
        """Where the messages are among the events."""
        self.last_reply: int | None = None
        self.draft = ""
        """The agent's message, as far as it has been written."""
        self._draft_id: object = None
        self._queued: dict[str, int] = {}
        self._unanswered: dict[str, int] = {}
        self._file = SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._offsets = array("Q", [0])
        # A widget may still show a transcript that its session has replaced.
        finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> Json:
        event: Json = decode(self._read(index, index + 1))
        return event

    def add(self, events: list[Json]) -> None:
        for index, event in enumerate(events, len(self)):
            kind = event.get("type")
            if kind in _SPOKEN:
                self._add_message(index, event)
            elif kind == "agent.tool_use":
                self._unanswered[str(event.get("id"))] = index
            elif kind in ("agent.tool_result", "user.tool_result"):
                self._unanswered.pop(str(event.get("tool_use_id")), None)
            if self._draft_id and (kind in _ENDS_DRAFT or event.get("id") == self._draft_id):
                self.draft, self._draft_id = "", None
        lines = [encode(event) + b"\n" for event in events]
        self._file.seek(self._offsets[-1])
        self._file.write(b"".join(lines))
        self._offsets.extend(islice(accumulate(map(len, lines), initial=self._offsets[-1]), 1, None))

    def input_of(self, call: Call) -> object:
        """The state keeps no input of a call that needs no approval, yet a worker may leave it waiting."""
        index = self._unanswered.get(call.id) if call.input is None else None
        return call.input if index is None else self[index].get("input")

    def preview(self, previews: list[Json]) -> None:
        for preview in previews:
            text = dig(preview, "delta", "content", "text")
            if dig(preview, "event", "type") == "agent.message":
                event_id = dig(preview, "event", "id")
                # A short message can arrive in one batch with its own preview, and is passed on first.
                is_stored = self.last_reply is not None and self[self.last_reply].get("id") == event_id
                self.draft, self._draft_id = "", None if is_stored else event_id
            elif self._draft_id and preview.get("event_id") == self._draft_id and isinstance(text, str):
                self.draft += text

    def search(self, words: list[str], start: int) -> tuple[list[int], int]:
        """One short stretch: the events whose JSON holds every lower-case word, and where to go on."""
        stop = start + 1
        while stop < len(self) and self._offsets[stop] - self._offsets[start] < _SEARCHED_AT_ONCE:
            stop += 1
        found = list(enumerate(self._read(start, stop).decode().lower().split("\n")[:-1], start))
        for word in words:
            found = [(index, text) for index, text in found if word in text]
        return [index for index, _ in found], stop

    def _add_message(self, index: int, event: Json) -> None:
        event_id = str(event.get("id"))
        if (queued := self._queued.pop(event_id, None)) is not None:
            self.messages.remove(queued)
        if not event.get("processed_at"):
            self._queued[event_id] = index
        self.messages.append(index)
        if event["type"] == "agent.message":
            self.last_reply = index

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(self._offsets[start])
        return self._file.read(self._offsets[stop] - self._offsets[start])

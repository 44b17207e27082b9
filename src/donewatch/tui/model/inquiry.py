"""Which threads' own events to read: only they say why a thread failed, and which other redid its task."""

from collections.abc import Awaitable, Callable, Iterable

from donewatch.state.position import At
from donewatch.state.threads import Threads
from donewatch.tasks import for_each
from donewatch.tui.model.census import Census, Status

# Any finished thread could be a retry, but each costs a read. Most retries start soon after the failure.
_GUESSES_PER_FAILURE = 5
_MOST_GUESSES = 100
_AT_ONCE = 4


class Inquiry:
    def __init__(self, *, reads_are_free: bool) -> None:
        self.is_thorough = reads_are_free
        """Whether every finished thread is read."""
        self.left = 0
        self._batch = 500 if reads_are_free else 50
        self._read: dict[str, At] = {}
        """With when each last began to work, since one that works again has more to tell."""
        self._guesses_left = _MOST_GUESSES

    async def read_some(
        self, census: Census, threads: Threads, read: Callable[[str], Awaitable[None]]
    ) -> bool:
        """Failed threads first. Returns whether there were any to read."""

        def unread(thread_ids: Iterable[str], status: Status) -> list[str]:
            found = (threads.by_id[each] for each in thread_ids if census.statuses[each] is status)
            return [each.id for each in found if each.is_child and self._read.get(each.id) != each.began_at]

        async def read_one(thread_id: str) -> None:
            began_at = threads.by_id[thread_id].began_at
            await read(thread_id)
            self._read[thread_id], self.left = began_at, self.left - 1

        due = unread(census.failures, Status.FAILED)
        if self.is_thorough:
            due += unread(census.statuses, Status.FINISHED)
        elif not due and self._guesses_left:
            guesses = {
                guess: None
                for each in census.failures
                if each not in census.redone_by
                for guess in census.successors(threads.by_id[each], threads, _GUESSES_PER_FAILURE)
            }
            due = unread(guesses, Status.FINISHED)[: min(self._guesses_left, self._batch)]
            self._guesses_left -= len(due)
        self.left = len(due)
        if due:
            await for_each(due[: self._batch], read_one, _AT_ONCE)
        return bool(due)

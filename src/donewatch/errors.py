"""Our exceptions, split by whose fault it is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from donewatch.verdict import Verdict


class DonewatchError(Exception):
    """The base of everything that donewatch raises."""


class UsageError(DonewatchError, ValueError):
    """The caller asked for something that makes no sense. Nothing was sent."""


class Undetermined(DonewatchError):
    """We could not find out. If a session was being judged, `verdict` has its `last_known_state`."""

    reason = "internal_error"
    verdict: Verdict | None = None


class CredentialsError(Undetermined):
    """The key is missing, wrong, or not allowed to do this."""

    reason = "credentials"


class SessionNotFound(Undetermined):
    reason = "unknown_session"


class ContactError(Undetermined):
    """The service cannot be reached, or what answers is not behaving like it."""

    reason = "no_contact"


class RecordingError(Undetermined):
    """A file cannot be read as a recording, or cannot be written."""

    reason = "file"


class Refused(Undetermined):
    """The service turned a request down, or an action would have had no effect."""

    reason = "refused"


class VerdictError(DonewatchError):
    """The base of the exceptions that carry an answer other than `done`."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"{self.verdict.session_id or 'the session'} is {self.verdict.state}: {self.verdict.summary}"


class NotDone(VerdictError):
    """From `Verdict.raise_for_state`."""


class WaitTimeout(VerdictError):
    """A time limit ended the wait. `verdict` is how things stood then."""

    def __str__(self) -> str:
        return f"gave up waiting; {super().__str__()}"

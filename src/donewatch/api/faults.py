"""What a failed request means: try again, give up, or a refusal to pass on."""

import random
from email.utils import parsedate_to_datetime
from math import isfinite

import httpx

from donewatch.errors import ContactError, CredentialsError, Refused, SessionNotFound, Undetermined
from donewatch.events.wire import decode, dig
from donewatch.text import one_line

_LONGEST_RETRY_AFTER = 3600.0


class Transient(ContactError):
    """Worth another try."""

    retry_after: float | None = None
    may_have_arrived = True
    """Whether a write might have been applied all the same."""


class Garbled(Transient):
    """A reply that claims to be the service's JSON and is not. Worth a few tries, not a whole wait."""


class TooLarge(ContactError):
    reason = "too_large"


class BadRequest(Refused):
    """A 400, which is also how the service refuses what the session's state does not allow."""

    code: str | None = None


def backoff(attempt: int) -> float:
    """From half a second to ten, as the official SDK's runner. The jitter spreads out a crowd."""
    return min(0.5 * 2.0 ** min(attempt - 1, 10), 10.0) * random.uniform(0.5, 1.0)


def network_fault(error: Exception, address: str) -> Transient:
    is_timeout = isinstance(error, httpx.TimeoutException | TimeoutError)
    fault = Transient(
        f"no contact with {address}: {'timed out' if is_timeout else error or 'connection lost'}"
    )
    fault.may_have_arrived = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
    return fault


def status_fault(response: httpx.Response, body: str, now: float, has_contact: bool) -> Undetermined:
    status, headers = response.status_code, response.headers
    try:
        error = dig(decode(body), "error")
    except ValueError:
        error = None
    said = one_line(str(dig(error, "message"))) if isinstance(error, dict) else "not the service's own reply"
    what = f"HTTP {status}: {said}"
    if 300 <= status < 400:
        return ContactError(f"the base URL redirects (HTTP {status}); the key is not sent anywhere else")
    code = dig(error, "details", "error_code") or dig(error, "details", "reason")
    # A monthly spend cap gives 429 too, and no waiting clears it.
    is_retryable = (status in (408, 409, 429) or status >= 500) and code != "enforced_spend_limit_reached"
    # Once the service has answered, a page that is not its own comes from a proxy with a passing fault.
    is_retryable |= has_contact and error is None and response.request.method == "GET" and status != 400
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_retryable):
        fault = Transient(f"the request failed ({what})")
        fault.retry_after = _retry_after(headers, now)
        fault.may_have_arrived = status != 429
        return fault
    if status in (401, 403):
        return CredentialsError(f"the key was refused ({what})")
    if status == 404:
        return SessionNotFound(
            f"not found; check the session id, the key's workspace and the base URL ({what})"
        )
    if status == 400:
        refusal = BadRequest(f"the service refused ({what})")
        refusal.code = code
        return refusal
    if status >= 500:
        return ContactError(f"the service failed, and asks for no retry; a write may have landed ({what})")
    return Refused(f"the service refused ({what})")


def _retry_after(headers: httpx.Headers, now: float) -> float | None:
    asked = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(asked).timestamp() - now if ":" in asked else float(asked)
    except ValueError:
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if isfinite(seconds) and seconds > 0 else None

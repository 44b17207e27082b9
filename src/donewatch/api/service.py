"""Where the service is, who we are to it, and what all requests to it share."""

import os
import ssl
from collections.abc import Mapping
from functools import cache
from ipaddress import ip_address
from typing import TypedDict, Unpack

import httpx

from donewatch.api.budget import DEFAULT_READS_PER_MINUTE, budget_for
from donewatch.api.server_time import ServerTime
from donewatch.clock import REAL_TIME, Clock
from donewatch.errors import ContactError, CredentialsError, UsageError
from donewatch.version import __version__

DEFAULT_BASE_URL = "https://api.anthropic.com"
_BETA = "managed-agents-2026-04-01"
_HIDDEN = "[key hidden]"


class Access(TypedDict, total=False):
    """How to reach the service. What is left out comes from the environment."""

    api_key: str | None
    auth_token: str | None
    base_url: str | None
    workspace: str | None
    auth: httpx.Auth | None
    headers: Mapping[str, str] | None
    max_reads_per_minute: int
    clock: Clock


class Service:
    def __init__(self, **access: Unpack[Access]) -> None:
        if unknown := access.keys() - Access.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.clock = access.get("clock", REAL_TIME)
        self.reads_per_minute = access.get("max_reads_per_minute", DEFAULT_READS_PER_MINUTE)
        if self.reads_per_minute < 1:
            raise UsageError("max_reads_per_minute must be at least 1")
        self.url = _base_url(access.get("base_url") or _variable("ANTHROPIC_BASE_URL") or DEFAULT_BASE_URL)
        self.address = f"{self.url.scheme}://{self.url.netloc.decode()}"
        self._auth = access.get("auth")
        self._headers = _headers(access)
        credentials = (self._headers.get(name, "") for name in ("authorization", "x-api-key"))
        self._secrets = [value.removeprefix("Bearer ") for value in credentials if value]
        self.budget = budget_for(self.address, self.clock)
        self.time = ServerTime(self.clock)

    def new_http_client(self) -> httpx.AsyncClient:
        """One for each session: in a shared pool, open streams starve the lists."""
        is_local = _is_loopback(self.url.host)
        try:
            return httpx.AsyncClient(
                base_url=self.url,
                auth=self._auth,
                headers=self._headers,
                verify=_ssl_context(self.url.scheme),
                # A proxy from the environment would see a plain request, key and all.
                trust_env=not is_local,
                follow_redirects=False,
                timeout=httpx.Timeout(
                    self.clock.for_network(30), connect=self.clock.for_network(10), pool=None
                ),
            )
        except (OSError, ValueError, ImportError) as error:
            raise ContactError(f"cannot use the environment's proxy or certificates: {error}") from None

    def hide_key(self, text: str, shortest: int = 6) -> str:
        """An error, or an agent that was given the key, may repeat it."""
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, _HIDDEN)
        return text

    def hide_key_in_data(self, text: str) -> str:
        # A short stand-in for a key, such as "test-key", may just as well be an honest word.
        return self.hide_key(text, shortest=20)


@cache
def _ssl_context(scheme: str) -> ssl.SSLContext:
    """Shared, since loading the certificates takes 25 ms. Plain HTTP gets one that trusts nobody."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ContactError(f"the base URL (ANTHROPIC_BASE_URL) is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        raise ContactError(
            "the base URL (ANTHROPIC_BASE_URL) must look like https://host or https://host:port/path"
        )
    if url.scheme == "http" and not _is_loopback(url.host):
        raise ContactError(
            f"will not send the key over plain HTTP to {url.host}; use https, or a loopback address"
        )
    return url


def _headers(access: Access) -> dict[str, str]:
    own = {name.lower(): value.strip() for name, value in (access.get("headers") or {}).items()}
    headers = {"anthropic-version": "2026-10-21", "user-agent": f"donewatch/{__version__}"}
    key = access.get("api_key") or access.get("auth_token")
    if not (key or access.get("auth") or own.keys() & {"authorization", "x-api-key"}):
        key = _variable("ANTHROPIC_API_KEY") or _variable("ANTHROPIC_AUTH_TOKEN")
        if not key:
            raise CredentialsError("no key: set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN")
    if key:
        headers["authorization"] = f"Bearer {key.strip()}"
    if workspace := access.get("workspace"):
        headers["anthropic-workspace-id"] = workspace.strip()
    headers |= own
    flags = [flag.strip() for flag in own.get("anthropic-beta", "").split(",") if flag.strip()]
    headers["anthropic-beta"] = ",".join(dict.fromkeys([_BETA, *flags]))
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            what = "the key" if name in ("authorization", "x-api-key") else f"the {name} header"
            raise CredentialsError(f"{what} holds a line break or another character that cannot be sent")
    return headers

"""Uvicorn on loopback in a background thread, without its signal handling and its pauses."""

import asyncio
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import Future

import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.h11_impl import H11Protocol

HOST = "127.0.0.1"


class BackgroundServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, port: int) -> None:
        config = uvicorn.Config(
            app,
            http=H11Protocol,
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
        )
        super().__init__(config)
        self._socket = socket.create_server((HOST, port), backlog=config.backlog)
        # Accepted sockets inherit this. Without it, a reply's body waits 40 ms behind its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="donewatch simulator", daemon=True)
        self._thread.start()

    def spawn(self, work: Coroutine[None, None, None]) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def disconnect(self, scope: Scope) -> None:
        """Close a request's connection, once what was written has gone out."""
        for connection in self.server_state.connections:
            if isinstance(connection, H11Protocol) and connection.client == scope["client"]:
                connection.transport.close()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    async def main_loop(self) -> None:
        await self._stopping.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for server in self.servers:
            server.abort_clients()
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks)
        await asyncio.sleep(0)

    def _run(self) -> None:
        asyncio.run(self.serve([self._socket]), loop_factory=lambda: self._loop)

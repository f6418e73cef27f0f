"""The web server's routes."""

import asyncio
from pathlib import Path

import zmq
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp
from starlette.websockets import WebSocket

from rtctl.console.guard import Guard
from rtctl.console.viewer import Viewer, connect
from rtctl_drivers.messages import pack

STATIC = Path(__file__).parent / "static"
STOP_ANSWER_MS = 2000
NAME_TAKEN = 4001


def application(address: Path, token: str) -> ASGIApp:
    viewers: dict[str, Viewer] = {}

    async def page(_: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def stop(_: Request) -> Response:
        """A second way in, for a page whose socket is down."""
        with connect(zmq.DEALER, address) as api:
            await api.send(pack({"do": "stop"}))
            return Response(status_code=204 if await api.poll(STOP_ANSWER_MS) else 504)

    async def socket(page: WebSocket) -> None:
        """A duplicated tab inherits its name, and two pages must not share control: the older gives the name up."""
        await page.accept()
        name, viewer = page.query_params.get("client", ""), Viewer(page, address)
        older, viewers[name] = viewers.get(name), viewer
        try:
            await asyncio.gather(viewer.serve(), *([older.dismiss(NAME_TAKEN)] if older and name else []))
        finally:
            if viewers.get(name) is viewer:
                del viewers[name]

    routes = [
        Route("/", page),
        Route("/stop", stop, methods=["POST"]),
        WebSocketRoute("/socket", socket),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    return Guard(Starlette(routes=routes), token)

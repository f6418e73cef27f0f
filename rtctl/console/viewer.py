"""Joins one page to the API. Each has sockets of its own, so a slow one holds up nobody."""

import asyncio
import contextlib
import json
from pathlib import Path

import zmq
import zmq.asyncio
from pydantic_core import to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from rtctl.realtime.gateway.address import frames_address
from rtctl_drivers.messages import pack, unpack

UNANSWERED_FRAMES = 50  # then it gets no more, so that a page which wakes up is not shown the past as the present
MALFORMED = 1007


def connect(kind: int, address: Path) -> zmq.asyncio.Socket:
    socket = zmq.asyncio.Context.instance().socket(kind)
    socket.linger, socket.rcvhwm = 1000, UNANSWERED_FRAMES
    socket.connect(f"ipc://{address}")
    return socket


class Viewer:
    def __init__(self, page: WebSocket, address: Path) -> None:
        self._page, self._address, self._unanswered = page, address, 0

    async def serve(self) -> None:
        with connect(zmq.DEALER, self._address) as api, connect(zmq.SUB, frames_address(self._address)) as frames:
            frames.subscribe(b"")
            tasks = [asyncio.create_task(job) for job in (self._ask(api), self._answer(api), self._show(frames))]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def dismiss(self, code: int) -> None:
        with contextlib.suppress(RuntimeError, WebSocketDisconnect):  # it has gone already
            await self._page.close(code)

    async def _ask(self, api: zmq.asyncio.Socket) -> None:
        async for text in self._page.iter_text():
            self._unanswered = 0
            try:
                request = pack(json.loads(text))
            except (ValueError, TypeError, OverflowError):
                return await self.dismiss(MALFORMED)
            await api.send(request)
        return None

    async def _answer(self, api: zmq.asyncio.Socket) -> None:
        while True:
            await self._tell(await api.recv())

    async def _show(self, frames: zmq.asyncio.Socket) -> None:
        while True:
            frame = await frames.recv()
            if self._unanswered < UNANSWERED_FRAMES:
                self._unanswered += 1
                await self._tell(frame)

    async def _tell(self, message: bytes) -> None:
        await self._page.send_text(to_json(unpack(message), bytes_mode="base64", inf_nan_mode="null").decode())

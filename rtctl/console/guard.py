"""Keeps out other sites that are open in the same browser, and other users of this computer."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that an SSH tunnel works
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    """Only the page's own code, under /static, is served without the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._app
        if reason := self._objection(HTTPConnection(scope)):
            app = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_headers)

    def _objection(self, connection: HTTPConnection) -> str | None:
        host = connection.headers.get("host", "")
        if not LOOPBACK.fullmatch(host):
            return "The console answers only to 127.0.0.1 and localhost."
        if connection.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The console answers only its own page."
        is_code = connection.scope["type"] == "http" and connection.scope["path"].startswith("/static/")
        if not (is_code or secrets.compare_digest(connection.query_params.get("token", "").encode(), self._token)):
            return "Open the whole address that `rtctl console` printed, with its token."
        return None

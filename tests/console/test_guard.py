import asyncio
import socket
from pathlib import Path

import pytest

from rtctl.cli.console import console
from rtctl.console.web import application
from rtctl_safety.errors import InputError

HOST = "127.0.0.1:8000"
DOORS = [("http", "GET", "/"), ("http", "POST", "/stop"), ("websocket", "GET", "/socket")]


def first_answer(runtime, door, query, headers):
    kind, method, path = door
    pairs = [(name.encode(), value.encode()) for name, value in ({"host": HOST} | headers).items()]
    scope = {"type": kind, "method": method, "path": path, "query_string": query.encode(), "headers": pairs}
    answers, incoming = [], [{"type": "websocket.connect"}, {"type": "websocket.disconnect", "code": 1000}]

    async def receive():
        return incoming.pop(0) if kind == "websocket" else await asyncio.Future()

    async def send(message):
        answers.append(message)

    asyncio.run(application(Path(runtime, "nothing.rig"), "secret")(scope, receive, send))
    return answers[0].get("status", answers[0]["type"])


@pytest.mark.parametrize("door", DOORS, ids=lambda door: door[2])
@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("token=secre", {}),
        ("token=%C3%A9", {}),
        ("token=secret", {"origin": "http://other.example"}),
        ("token=secret", {"origin": "http://127.0.0.1:8001"}),
        ("token=secret", {"origin": "null"}),
        ("token=secret", {"host": "127.0.0.1.other.example:8000", "origin": "http://127.0.0.1.other.example:8000"}),
    ],
)
def test_a_missing_token_or_a_foreign_site_is_refused(runtime, door, query, headers):
    assert first_answer(runtime, door, query, headers) in (403, "websocket.close")


@pytest.mark.parametrize(("door", "answer"), [(DOORS[0], 200), (DOORS[2], "websocket.accept")])
def test_its_own_page_is_let_in(runtime, door, answer):
    assert first_answer(runtime, door, "token=secret", {"origin": f"http://{HOST}"}) == answer


def test_a_port_in_use_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("rtctl.service.rig.interrupts.end_on_signals", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot be used"):
        console(tmp_path / "experiment.toml", logbook=tmp_path / "book", port=taken.getsockname()[1])
    assert not list(tmp_path.iterdir())

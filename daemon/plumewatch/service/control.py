"""The local socket through which operators' commands reach the daemon: a line of JSON each way."""

import os
import socket
import socketserver
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from threading import Thread
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from plumewatch.errors import UserError
from plumewatch.messages.commands import Command

SOCKET = "control.sock"
MAX_REQUEST_BYTES = 16_000
TIMEOUT_S = 20.0

T = TypeVar("T")


class ListAlarms(Struct, tag=True):
    pass


class ListHistory(Struct, tag=True):
    before: int | None  # a record's number
    count: Annotated[int, Meta(ge=1, le=1000)]


class Obey(Struct, tag=True):
    command: Command


Request = ListAlarms | ListHistory | Obey


class _Reply(Struct):
    answer: Raw = Raw(b"null")
    refusal: str | None = None


def ask(folder: Path, request: Request, answer_type: type[T]) -> T:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        try:
            with chdir(folder):  # a socket's whole path may have only about 100 bytes
                connection.connect(SOCKET)
        except PermissionError:
            raise UserError(
                f"only the daemon's user may use {folder / SOCKET}; try sudo."
            ) from None
        except OSError:
            raise UserError(f"no daemon is running with the state folder {folder}.") from None
        connection.sendall(msgspec.json.encode(request) + b"\n")
        line = connection.makefile("rb").readline()
    if not line:
        raise UserError("the daemon stopped before it answered.")
    reply = msgspec.json.decode(line, type=_Reply)
    if reply.refusal:
        raise UserError(reply.refusal)
    return msgspec.json.decode(reply.answer, type=answer_type)


class ControlServer(socketserver.ThreadingUnixStreamServer):
    """Call only while holding the folder's lock."""

    daemon_threads = True

    def __init__(self, folder: Path, answer: Callable[[Request], object]) -> None:
        self.answer = answer
        (folder / SOCKET).unlink(missing_ok=True)
        umask = os.umask(0o177)  # private from the first moment
        try:
            with chdir(folder):
                super().__init__(SOCKET, _Handler)
        finally:
            os.umask(umask)
        Thread(target=self.serve_forever, args=(None,), daemon=True).start()


class _Handler(socketserver.StreamRequestHandler):
    server: ControlServer
    timeout = TIMEOUT_S

    def handle(self) -> None:
        with suppress(OSError):  # the client has gone
            line = self.rfile.readline(MAX_REQUEST_BYTES)
            try:
                answer = self.server.answer(msgspec.json.decode(line, type=Request))
                reply = _Reply(Raw(msgspec.json.encode(answer)))
            except (UserError, msgspec.DecodeError, UnicodeError) as error:
                reply = _Reply(refusal=str(error))
            self.wfile.write(msgspec.json.encode(reply) + b"\n")

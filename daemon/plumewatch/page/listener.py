"""A read-only HTTP server on one thread, which no client can make large, busy or stuck."""

import asyncio
import ipaddress
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from http import HTTPStatus
from pathlib import Path
from threading import Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import h11

from plumewatch.site.schema import Http

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 32  # one more ends the one that has gone longest without an answer
MAX_REQUEST_BYTES = 16_384
REQUEST_S = 30.0  # to send a request and take its whole answer
RETRY_S = 2.0
REST = 4.0  # seconds of sleep for each second of CPU: the working loop needs the interpreter
_CHUNK = 32_768
_HEADERS = [
    ("Cache-Control", "no-cache"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
_INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"  # an SVG, too


class Response(NamedTuple):
    body: bytes | Path
    media_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    policy: str = _INERT


def plain(status: HTTPStatus, text: str) -> Response:
    return Response(f"{text}\n".encode(), status=status)


Answer = Callable[[str, dict[str, str]], Awaitable[Response]]  # takes a path and its query


class Listener:
    """If it cannot listen it keeps trying, since watching for leaks must not wait for a page."""

    def __init__(self, http: Http, answer: Answer) -> None:
        self._http, self._answer = http, answer
        self.problem: str | None = None
        machine = socket.gethostname()
        names = ("localhost", machine, f"{machine}.local", http.host, *http.names)
        self._names = {name.lower().rstrip(".") for name in names}
        self._connections: dict[asyncio.StreamWriter, float] = {}  # when each was last served
        self._rested_at = 0.0  # this thread's CPU time
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = Thread(target=self._run, args=(self._bind(),), name="page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(timeout=2.0)

    def _bind(self) -> socket.socket | None:
        host, port = self._http.host, self._http.port
        family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
        try:
            listening = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
            reason = str(getattr(error, "strerror", error)).partition(" (")[0]
            problem = (
                f"The status page cannot listen on port {port} of {host!r}: {reason}. "
                "It keeps trying; check `port` and `host` under [http]."
            )
            if problem != self.problem:
                log.error("%s", problem)
            self.problem = problem
            return None
        # Without it, each answer on a kept connection waits 40 ms for its head's receipt.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        log.info("The status page is at http://%s:%d/", shown, port)
        self.problem = None
        return listening

    def _run(self, listening: socket.socket | None) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listening))

    async def _serve(self, listening: socket.socket | None) -> None:
        while not listening:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), RETRY_S)
                return
            listening = self._bind()
        server = await asyncio.start_server(
            self._converse, sock=listening, limit=MAX_REQUEST_BYTES, backlog=MAX_CONNECTIONS
        )
        await self._closing.wait()
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections = self._connections
        if len(connections) >= MAX_CONNECTIONS:
            idlest = min(connections, key=connections.__getitem__)
            idlest.transport.abort()
            del connections[idlest]
        connections[writer] = time.monotonic()
        writer.transport.set_write_buffer_limits(0)  # so `drain` waits until all has left
        peer = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_REQUEST_BYTES)
        try:
            with suppress(OSError, h11.ProtocolError, asyncio.CancelledError):
                while writer in connections:
                    connections[writer] = time.monotonic()
                    async with asyncio.timeout(REQUEST_S):
                        await self._exchange(peer, reader, writer)
                    peer.start_next_cycle()  # raises unless both sides may go on
                    self._rest()
        finally:
            connections.pop(writer, None)
            writer.transport.abort()
            self._rest()

    async def _exchange(
        self, peer: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        request = None
        try:
            while (event := peer.next_event()) is h11.NEED_DATA:
                peer.receive_data(await reader.read(MAX_REQUEST_BYTES))
            if not isinstance(event, h11.Request):
                return
            request = event
            peer.next_event()  # its end. One with a body is answered, and then hung up on.
            response = await self._respond(request)
        except h11.RemoteProtocolError as error:
            response = plain(HTTPStatus(error.error_status_hint), "That request cannot be read.")
        for part in _parts(request, response):
            writer.write(peer.send(part) or b"")
            await writer.drain()

    async def _respond(self, request: h11.Request) -> Response:
        if request.method not in (b"GET", b"HEAD"):
            return plain(HTTPStatus.METHOD_NOT_ALLOWED, "The status page is read-only.")
        try:
            host = urlsplit("//" + dict(request.headers).get(b"host", b"localhost").decode())
            address = urlsplit(request.target.decode())
        except ValueError:
            return plain(HTTPStatus.BAD_REQUEST, "That address cannot be read.")
        if not self._is_own(host.hostname or ""):
            advice = "Use the gateway's IP address, or list this name in `names` under [http]."
            return plain(HTTPStatus.MISDIRECTED_REQUEST, f"Unknown host name. {advice}")
        try:
            return await self._answer(address.path, dict(parse_qsl(address.query)))
        except Exception:
            log.exception("The status page failed to answer")
            return plain(HTTPStatus.INTERNAL_SERVER_ERROR, "Internal error: see the daemon's log.")

    def _is_own(self, host: str) -> bool:
        """A stranger's site can point its own name at this machine, but cannot be an address."""
        with suppress(ValueError):
            ipaddress.ip_address(host)
            return True
        return host.rstrip(".") in self._names

    def _rest(self) -> None:
        """Blocks every client on purpose."""
        used, self._rested_at = time.thread_time() - self._rested_at, time.thread_time()
        time.sleep(min(used * REST, 1.0))


def _parts(request: h11.Request | None, response: Response) -> Iterator[h11.Event]:
    body, status = response.body, response.status
    if isinstance(body, Path):
        size, version = (found := body.stat()).st_size, repr((body, found.st_mtime_ns)).encode()
    else:
        size, version = len(body), body
    tag = f'"{blake2b(version, digest_size=12).hexdigest()}"'
    if request and status == HTTPStatus.OK and (b"if-none-match", tag.encode()) in request.headers:
        status = HTTPStatus.NOT_MODIFIED
    headers = [
        *_HEADERS,
        ("Allow", "GET, HEAD"),
        ("Content-Length", str(size)),
        ("Content-Security-Policy", response.policy),
        ("Content-Type", response.media_type),
        ("ETag", tag),
    ]
    yield h11.Response(status_code=status, reason=status.phrase, headers=headers)
    if status != HTTPStatus.NOT_MODIFIED and not (request and request.method == b"HEAD"):
        yield from (h11.Data(chunk) for chunk in _chunks(body))
    yield h11.EndOfMessage()


def _chunks(body: bytes | Path) -> Iterator[bytes]:
    if isinstance(body, Path):
        with body.open("rb") as file:
            yield from iter(partial(file.read, _CHUNK), b"")
    else:
        yield from (body[start : start + _CHUNK] for start in range(0, len(body), _CHUNK))

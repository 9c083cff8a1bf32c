"""A TCP link on loopback that can lose what it carries, or be cut."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._losing, self._down, self._streams = (), False, []
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, *directions):
        """Bytes going "up" to the target, or "down" from it, vanish with no error until a cut."""
        self._losing = directions

    def cut(self):
        self._down = True
        while self._streams:
            _hang_up(self._streams.pop())

    def mend(self):
        self._losing, self._down = (), False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            self._streams += (near, far)
            if self._down:
                return
            back = threading.Thread(target=self._carry, args=(far, near, "down"), daemon=True)
            back.start()
            self._carry(near, far, "up")
            back.join()

    def _carry(self, source, sink, direction):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := source.recv(65_536):
                if direction not in self._losing:
                    sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(stream):
    with suppress(OSError):
        stream.shutdown(socket.SHUT_RDWR)

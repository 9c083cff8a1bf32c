"""What the link asks of the socket under paho. Corking and counting are Linux's."""

import socket
import struct
import sys
from contextlib import suppress
from typing import Any

# Fixed, since it bounds what paho can take in before `bytes_received` is next looked at.
RECEIVE_BUFFER = 65_536
_TCP_INFO = struct.Struct("128xQ")  # up to tcpi_bytes_received, in linux/tcp.h


def tune(stream: Any) -> None:
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)


def cork(stream: Any, corked: bool) -> None:
    if stream and sys.platform == "linux":
        with suppress(OSError):  # the next read reports a dead socket
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)


def bytes_received(stream: Any) -> int:
    if stream and sys.platform == "linux":
        with suppress(OSError, struct.error):
            info = stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            return int(_TCP_INFO.unpack(info)[0])
    return 0

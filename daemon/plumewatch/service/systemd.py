"""Tells systemd that a service is ready, reloading, alive or stopping (see sd_notify(3))."""

import os
import socket
from contextlib import suppress


def notify(*states: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            abstract = address.startswith("@")
            sender.sendto("\n".join(states).encode(), "\0" + address[1:] if abstract else address)

"""Listens to a broker for a while, without disturbing a daemon that uses it too."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from plumewatch.decoders.intake import Intake
from plumewatch.mqtt.link import Link
from plumewatch.readings import Now
from plumewatch.site.broker import Broker


class Heard(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    at: Now


def listen(
    broker: Broker,
    subscriptions: Iterable[str],
    intake: Intake,
    take: Callable[[Heard], None],
    is_enough: Callable[[float], bool],
) -> Now:
    """Until `is_enough` of the seconds spent, or Ctrl-C. Sends the intake's rebirth requests."""
    link = Link(broker, f"plumewatch-{secrets.token_hex(6)}", subscriptions, persistent=False)
    with closing(link), suppress(KeyboardInterrupt):
        messages = _connect(link)
        began = looked = time.monotonic()
        while True:
            now = _now()
            for message in messages:
                take(Heard(message.topic, bytes(message.payload), message.retain, now))
            link.acknowledge(messages)
            if now.monotonic - looked >= 0.5:
                intake.tick(now)
                while intake.requests:
                    link.announce(*intake.requests.pop())
                if is_enough(now.monotonic - began):
                    break
                looked = time.monotonic()
            messages = link.poll(0.1)
    return _now()


def _connect(link: Link) -> list[MQTTMessage]:
    """The link logs the problem that it raises, and once is enough."""
    log = logging.getLogger(Link.__module__)
    log.disabled = True
    try:
        return link.require()
    finally:
        log.disabled = False


def _now() -> Now:
    return Now(time.time(), time.monotonic())

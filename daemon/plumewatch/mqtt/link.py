"""One connection to the broker, kept up for ever and driven from the caller's loop."""

import logging
import select
import ssl
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from plumewatch.errors import UserError
from plumewatch.mqtt import problems, tcp
from plumewatch.mqtt.dialler import MAX_PACKET_BYTES, V5, V311, Dialler
from plumewatch.mqtt.echoes import Echoes
from plumewatch.site.broker import Broker

log = logging.getLogger(__name__)

BATCH = 400  # messages a poll, so that timers get their turn during a backlog
BATCH_BYTES = 4_000_000
WINDOW = 64  # unacknowledged publishes, unless the broker allows fewer
RETRY_S = (0.25, 5.0)  # first and longest wait
SHORT_LIFE_S = 10.0
# paho spends as long on an MQTT 5 message's empty properties as on all the rest of it.
_AUTO = (V311, V5)
_PROTOCOLS = {"auto": _AUTO, "5": (V5,), "3.1.1": (V311,)}


class Link:
    """Call `poll`, act on the messages, then `acknowledge` them.

    Each connection gets a new paho client, so nothing is queued in paho while offline: after
    `connections` changes, publish again whatever has not shown up in `take_receipts`.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        subscriptions: Iterable[str] = (),
        *,
        persistent: bool = True,  # the broker queues our messages while we are away
        will: tuple[str, bytes] | None = None,  # retained
        former_subscriptions: Iterable[str] = (),  # which a persistent session may still hold
        confirmed: Iterable[str] = (),  # filters of our own topics; `poll` gives them back
    ) -> None:
        self.ready = False  # connected and subscribed
        self.connections = 0  # times that it became ready
        self.problem: str | None = None
        self.subscriptions = list(subscriptions)
        self._former = set(former_subscriptions)
        self._broker, self._client_id = broker, client_id
        self._persistent, self._confirmed = persistent, list(confirmed)
        self._dialler, self._echoes = Dialler(broker, client_id, will), Echoes()
        self._client: Client | None = None
        self._dialling: Future[Client] | None = None
        self._protocols = _PROTOCOLS[broker.protocol]
        self._attempt = self._short_lives = 0
        self._retry_at = self._dialled_at = 0.0
        self._retry_s = RETRY_S[0]
        self._accepted = self._explained = False
        self._window = WINDOW
        self._unfinished_from: int | None = None  # bytes received when messages last came whole
        self._is_discarding_session = False
        self._inbox: list[MQTTMessage] = []
        self._in_flight: set[int] = set()
        self._receipts: list[tuple[int, bool]] = []

    @property
    def room(self) -> int:
        """How many more messages may be published now."""
        return self._window - len(self._in_flight) if self.ready else 0

    def poll(self, timeout: float, also: Sequence[Any] = ()) -> list[MQTTMessage]:
        """Waits for messages, or until one of `also` is readable."""
        self._inbox = []
        client = self._client or self._connect()
        stream: Any = client.socket() if client else None
        if client is None or stream is None:
            self._client = None
            until_retry = max(self._retry_at - time.monotonic(), 0.01)
            select.select(also, (), (), min(timeout, until_retry))
            return []
        self.flush()
        if client.socket() is None:
            return []
        if not (isinstance(stream, ssl.SSLSocket) and stream.pending()):
            select.select([stream, *also], [stream] if client.want_write() else (), (), timeout)
        receipts = len(self._receipts)
        self._read(client)
        client.loop_misc()
        self._echoes.hear(self._inbox)
        if self._inbox or len(self._receipts) > receipts:
            self._unfinished_from = None
        elif self._client:
            self._check_size(client)
            self._check_echoes()
        if self._client:
            self._check_age(client, time.monotonic() - self._dialled_at)
        return self._inbox

    def acknowledge(self, messages: Iterable[MQTTMessage]) -> None:
        """Takes the last poll's messages. Until then the broker keeps them, to send again."""
        if self._client:
            ack = self._client.ack
            for message in messages:
                ack(message.mid, message.qos)

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> int | None:
        """At QoS 1. Gives the number that its receipt will carry, or None when not ready."""
        if not (self.ready and self._client):
            return None
        number = self._client.publish(topic, payload, qos=1, retain=retain).mid
        self._in_flight.add(number)
        self._echoes.expect(number, topic)
        return number

    def announce(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """At QoS 0, for what is soon replaced. It waits behind no window."""
        if not (self.ready and self._client):
            return
        if self._echoes.wants_first(topic):  # so that a wrong ACL shows before any alarm is due
            self._echoes.expect(self._client.publish(topic, payload, 1, retain).mid, topic)
        else:
            self._client.publish(topic, payload, retain=retain)

    def take_receipts(self) -> list[tuple[int, bool]]:
        """(number, accepted) for each publish that the broker has answered since the last call."""
        receipts, self._receipts = self._receipts, []
        return receipts

    def flush(self) -> None:
        """Writes what is queued. Corking makes one TCP segment of many acknowledgements."""
        client = self._client
        if client and client.want_write():
            tcp.cork(client.socket(), True)
            client.loop_write()
            tcp.cork(client.socket(), False)

    def resubscribe(self, subscriptions: Iterable[str]) -> None:
        self._former.update(self.subscriptions)
        self.subscriptions = list(subscriptions)
        if self._client and self._accepted:
            self._subscribe(self._client)

    def require(self, timeout: float = 10.0) -> list[MQTTMessage]:
        """For short commands: connects or says why not. Gives any messages that came early."""
        deadline, messages = time.monotonic() + timeout, list[MQTTMessage]()
        while not (self.ready or self.problem) and time.monotonic() < deadline:
            messages += self.poll(0.1)
        if self.problem or not self.ready:
            raise UserError(self.problem or self._about("does not answer"))
        return messages

    def close(self, timeout: float = 2.0) -> None:
        """Waits for outstanding receipts, then leaves without setting off the will."""
        deadline = time.monotonic() + timeout
        while self.ready and self._in_flight and time.monotonic() < deadline:
            self.poll(0.05)
        if client := self._client:
            client.on_disconnect = None
            client.disconnect()
            self.flush()
        self._hang_up()

    def _check_age(self, client: Client, age: float) -> None:
        if self._accepted and self._is_discarding_session:
            self._is_discarding_session = False
            self.close()
        elif not self.ready and age > self._broker.keepalive_s:
            self._try_next_protocol(or_report="does not answer")
        elif self.ready and self._short_lives >= 3 and age > SHORT_LIFE_S:
            self._short_lives = 0
            self._subscribe(client)  # its answer clears the problem, unless there is another

    def _check_size(self, client: Client) -> None:
        """A packet that is too large would come again on each connection, unless got rid of.

        Under MQTT 5 the broker drops it for us. Failing that, the whole session has to go.
        """
        received = tcp.bytes_received(client.socket())
        if self._unfinished_from is None:
            self._unfinished_from = received
        elif received - self._unfinished_from > MAX_PACKET_BYTES:
            if self._protocols == _AUTO:
                self._protocols = (V5, V311)
            else:
                self._is_discarding_session = True
            self._abandon(problems.oversized(MAX_PACKET_BYTES, self._is_discarding_session))

    def _check_echoes(self) -> None:
        if self.ready and (topic := self._echoes.missing(time.monotonic())):
            log.info("No echo on %s, so trying MQTT 5, where a broker says what it refuses", topic)
            self._protocols = (V5, V311)
            self.close(timeout=0)

    def _read(self, client: Client) -> None:
        inbox, read, size = self._inbox, client.loop_read, 0
        count = receipts = 0
        while count < BATCH and size < BATCH_BYTES:
            read()
            if len(inbox) > count:
                count, size = len(inbox), size + len(inbox[-1].payload)
            elif len(self._receipts) > receipts:
                receipts = len(self._receipts)
            else:
                break

    def _connect(self) -> Client | None:
        if self._dialling is None:
            if time.monotonic() >= self._retry_at:
                persistent = self._persistent and not self._is_discarding_session
                self._dialling = self._dialler.dial(self._protocols[self._attempt], persistent)
        elif self._dialling.done():
            dialling, self._dialling = self._dialling, None
            try:
                self._adopt(dialling.result())
            except (OSError, ValueError) as error:
                self._abandon(problems.unreachable(error))
        return self._client

    def _adopt(self, client: Client) -> None:
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_publish = self._on_subscribe, self._on_publish
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        self._client, self._accepted, self._explained = client, False, False
        self._dialled_at, self._unfinished_from = time.monotonic(), None
        can_switch = self._protocols == _AUTO and client.protocol == V311
        self._echoes = Echoes(self._confirmed if can_switch else ())

    def _on_connect(
        self,
        client: Client,
        _data: None,
        _flags: ConnectFlags,
        reason: ReasonCode,
        granted: Properties | None,
    ) -> None:
        if not reason.is_failure:
            self._accepted = True
            self._window = min(WINDOW, getattr(granted, "ReceiveMaximum", WINDOW))
            if not self._is_discarding_session:
                self._subscribe(client)
        elif reason.value != problems.UNSUPPORTED_PROTOCOL:
            self._explained = True
            self._report(problems.refused(reason))

    def _subscribe(self, client: Client) -> None:
        wanted = dict.fromkeys(self.subscriptions, 1)
        wanted |= {echoed: 0 for echoed in self._confirmed if echoed not in wanted}
        if former := self._former.difference(wanted):
            client.unsubscribe(sorted(former))
        if wanted:
            client.subscribe(list(wanted.items()))
        else:
            self._on_subscribe(client, None, 0, [], None)

    def _on_subscribe(
        self, _client: Client, _data: None, _mid: int, replies: list[ReasonCode], _: object
    ) -> None:
        answers = zip(self.subscriptions, replies, strict=False)
        if denied := [topic for topic, reply in answers if reply.is_failure]:
            self._report(problems.denied_subscription(denied))
        elif self._short_lives < 3:
            self.problem = None
            log.info("Connected to the broker at %s:%d", *self._broker.address)
        self.connections += not self.ready
        self.ready = True

    def _on_publish(
        self, _client: Client, _data: None, number: int, reason: ReasonCode, _: object
    ) -> None:
        self._echoes.take_receipt(number, time.monotonic())
        if number in self._in_flight:
            self._in_flight.remove(number)
            self._receipts.append((number, not reason.is_failure))

    def _on_disconnect(
        self, client: Client, _data: None, _flags: object, reason: ReasonCode, _: object
    ) -> None:
        if client is not self._client:
            return
        if self._accepted:
            short = time.monotonic() - self._dialled_at < SHORT_LIFE_S
            self._short_lives = self._short_lives + 1 if short else 0
            if self._short_lives < 3:
                self._retry_s = RETRY_S[0]
            self._abandon(problems.dropped(reason, self._client_id, self._short_lives >= 3))
        elif self._explained:
            self._abandon(None)
        else:
            self._try_next_protocol(or_report=problems.unanswered(self._broker.uses_tls))

    def _try_next_protocol(self, or_report: str) -> None:
        if self._attempt + 1 < len(self._protocols):
            self._hang_up()
            self._attempt += 1
        else:
            self._abandon(or_report)

    def _hang_up(self) -> None:
        if self._client and (stream := self._client.socket()):
            stream.close()
        self._client, self.ready = None, False
        self._in_flight.clear()

    def _abandon(self, problem: str | None) -> None:
        if problem:
            self._report(problem)
        self._hang_up()
        self._attempt = 0
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, RETRY_S[1])

    def _report(self, problem: str) -> None:
        if self._about(problem) != self.problem:
            self.problem = self._about(problem)
            log.warning("%s", self.problem)

    def _about(self, problem: str) -> str:
        host, port = self._broker.address
        return f"The broker at {host}:{port} {problem}"

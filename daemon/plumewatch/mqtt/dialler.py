"""Opens connections. DNS, TCP and TLS can each block for seconds, so a thread does them."""

from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from plumewatch.errors import UserError
from plumewatch.mqtt import security, tcp
from plumewatch.site.broker import Broker

MAX_PACKET_BYTES = 16_000_000  # paho would hold several copies of up to 256 MB
SESSION_EXPIRY_S = 30 * 86_400
V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311


class Dialler:
    def __init__(self, broker: Broker, client_id: str, will: tuple[str, bytes] | None) -> None:
        self._broker, self._client_id, self._will = broker, client_id, will
        self._read_secrets()

    def dial(self, protocol: MQTTProtocolVersion, persistent: bool) -> Future[Client]:
        """The client has its CONNECT queued, and reads and writes only when told to."""
        outcome = Future[Client]()
        session = _mqtt_5_session(persistent) if protocol == V5 else {}

        def connect() -> None:
            try:
                with suppress(UserError):  # they may have been renewed, or be half-way there
                    self._read_secrets()
                client = self._new_client(protocol, persistent)
                client.connect(*self._broker.address, self._broker.keepalive_s, **session)
                tcp.tune(client.socket())
                outcome.set_result(client)
            except Exception as error:  # noqa: BLE001  (raised again in the polling thread)
                outcome.set_exception(error)

        Thread(target=connect, daemon=True).start()
        return outcome

    def _read_secrets(self) -> None:
        broker = self._broker
        self._tls, self._password = security.tls_context(broker), security.password(broker)

    def _new_client(self, protocol: MQTTProtocolVersion, persistent: bool) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if protocol == V5 else not persistent,
            protocol=protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # the link has a window of its own
        client.on_socket_register_write = lambda *_: None
        if self._tls:
            client.tls_set_context(self._tls)
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._password)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        return client


def _mqtt_5_session(persistent: bool) -> dict[str, Any]:
    asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    asked.SessionExpiryInterval = SESSION_EXPIRY_S if persistent else 0
    asked.MaximumPacketSize = MAX_PACKET_BYTES
    asked.ReceiveMaximum = 65_535  # Mosquitto otherwise sends 20 at a time
    return {"clean_start": not persistent, "properties": asked}

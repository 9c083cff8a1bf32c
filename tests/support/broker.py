"""A real broker on loopback, and a client that records what it hears."""

import getpass
import json
import os
import shutil
import subprocess
import threading
import time
from collections import deque

import paho.mqtt.client as mqtt

from plumewatch_export import embedded_broker

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin:/usr/local/sbin")
OPEN = "allow_anonymous true"


def wait_until(condition, timeout=60, what="the condition"):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


class Broker:
    """Mosquitto where it is installed. `settings` are lines that follow its listener."""

    def __init__(self, folder, settings=OPEN):
        self.port = embedded_broker.free_port()
        self.command = embedded_broker.command(self.port)
        self.log = folder / f"broker-{self.port}.log"
        self.clients = []
        if MOSQUITTO:
            config = folder / f"broker-{self.port}.conf"
            config.write_text(
                f"user {getpass.getuser()}\nmax_queued_messages 1000000\nset_tcp_nodelay true\n"
                f"listener {self.port} 127.0.0.1\n{settings}\n"
            )
            self.command = [MOSQUITTO, "-c", str(config)]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        embedded_broker.wait_for_port(self.port)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def client(self, *topics, **options):
        self.clients.append(Client(self.port, topics, **options))
        return self.clients[-1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        for client in self.clients:
            client.close()
        self.stop()


class Client:
    """Subscribed by the time it is made. With a `client_id` its session persists."""

    def __init__(self, port, topics=(), client_id="", login=None, tls=None):
        self.received = []
        self._unconfirmed = deque()
        ready = threading.Event()
        self.paho = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id
        )
        filters = [(topic, 1) for topic in topics]
        self.paho.on_connect = lambda c, *_: c.subscribe(filters) if filters else ready.set()
        self.paho.on_subscribe = lambda *_: ready.set()
        self.paho.on_message = lambda _client, _data, message: self.received.append(message)
        self.paho.max_inflight_messages = 0
        self.paho.reconnect_delay_set(1, 1)
        if login:
            self.paho.username_pw_set(*login)
        if tls:
            self.paho.tls_set_context(tls)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        assert ready.wait(30)

    def publish(self, topic, payload, retain=False):
        """Anything but bytes is sent as JSON."""
        encoded = payload if isinstance(payload, bytes) else json.dumps(payload)
        self._unconfirmed.append(self.paho.publish(topic, encoded, qos=1, retain=retain))
        if len(self._unconfirmed) > 2000:
            self.flush()

    def flush(self):
        while self._unconfirmed:
            self._unconfirmed.popleft().wait_for_publish(60)

    def payloads(self, topic_end):
        return [json.loads(m.payload) for m in self.received[:] if m.topic.endswith(topic_end)]

    def wait_for(self, topic_end, test=lambda payload: True, timeout=60):
        """The first payload on a topic with this ending that passes the test."""
        return wait_until(
            lambda: next(filter(test, self.payloads(topic_end)), None), timeout, topic_end
        )

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
